"""Turns experience into weights: losses, the loop, the run folder and the launcher."""
