"""pcrl reproduce: the experiments of the two papers, beside their published numbers."""
