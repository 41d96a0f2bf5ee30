"""What every layer shares: interfaces, signals, lanes, keyed randomness and errors."""
