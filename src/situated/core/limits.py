"""Sizes beyond which input is refused before anything is allocated. The manual states them."""

MOST_ARMS = 200_000
MOST_EPISODES = 10**10
MOST_STEPS = 10**8
MOST_DELAY = 10**6
LONGEST_CHUNK = 10_000
LARGEST_SEED = 2**63 - 1
MOST_STUDY_BYTES = 16 * 2**20
DEEPEST_NESTING = 32
