"""`run`, and the answers that report on a run."""
