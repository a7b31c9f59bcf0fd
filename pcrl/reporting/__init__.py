"""pcrl report: runs as one HTML page."""
