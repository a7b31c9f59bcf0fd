"""What several roles need: config, maps, the wire, metrics, networks and policy files."""

__version__ = "0.8.0"
