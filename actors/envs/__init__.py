"""Environments: each steps a batch of worlds as arrays."""
