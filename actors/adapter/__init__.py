"""Puts a user's own environment behind the environment seam."""
