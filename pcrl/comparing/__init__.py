"""pcrl compare: algorithms and seeds on equal terms."""
