"""What a log settles of the stack that made it."""
