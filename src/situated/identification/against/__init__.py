"""What a log shows, set against the margins that were found in simulation."""
