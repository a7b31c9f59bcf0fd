"""What several roles need: config, maps, the wire, metrics, networks and policy files."""
