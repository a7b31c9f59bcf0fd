"""The front door: the `pcrl` command."""
