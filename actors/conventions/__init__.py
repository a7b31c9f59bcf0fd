"""Conventions of operation, and the beliefs that agents draw from them."""
