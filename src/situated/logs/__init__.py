"""Users' own logs: reading them as people save them, and turning their rows into steps and facts."""
