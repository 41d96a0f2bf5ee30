"""The `plant` world: a continuous system whose output is to follow a target."""
