"""`predict`: the success rate of a new stack, from a few probes and a population."""
