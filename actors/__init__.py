"""Turns weights into experience: environments, observers, collection and evaluation."""
