"""One state, set against the command that it follows. Time is counted in the log's usual period."""
