"""The `identify` command. Its methods are in `situated.identification`."""
