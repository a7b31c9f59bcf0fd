"""Keeps experience and hands out batches. Knows arrays, never algorithms."""
