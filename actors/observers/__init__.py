"""Observers: each turns raw observations into network inputs."""
