"""Sizes beyond which input is refused before anything is allocated. The manual states them."""

# A study.
MOST_STUDY_BYTES = 16 * 2**20
MOST_ARMS = 200_000
MOST_EPISODES = 10**10
MOST_METRICS = 100
MOST_WORKERS = 1024
LARGEST_SEED = 2**63 - 1
DEEPEST_NESTING = 32
"""How deep tables and lists may lie within each other."""

# Numbers of steps.
MOST_STEPS = 10**8
MOST_DELAY = 10**6
MOST_COMMANDS_IN_A_CHUNK = 10_000
"""The most commands that a controller may give at once, as one action chunk."""

# A log.
MOST_LOG_ROWS_IN_AN_EPISODE = 2_000_000
MOST_LOG_LINE_BYTES = 16 * 2**20
MOST_LOG_CHANNELS = 4096
MOST_JSON_BYTES = 256 * 2**20
"""The size of a log that is one JSON document, which has to be read whole."""
