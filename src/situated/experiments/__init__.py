"""Whatever needs both a fresh run and its analysis."""
