"""What a margin tried and found, and all that checking it needs. Nothing here depends on how it was searched."""
