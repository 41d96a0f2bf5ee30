"""Loading, fingerprinting and calling users' code."""
