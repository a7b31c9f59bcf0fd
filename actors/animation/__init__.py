"""Recorded episodes, as GIFs and in the terminal."""
