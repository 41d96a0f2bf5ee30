"""The words in which the statistics state their results."""

from typing import Literal

Verdict = Literal["pass", "fail", "inconclusive"]
"""Whether a claim is shown to hold, is shown not to hold, or neither."""

Basis = Literal["exact", "sampled", "repeated", "picked", "partial"]
"""What an arm's figures rest on.

- `exact`: nothing is random, so the figures need no test.
- `sampled`: the episodes are a random sample, so the figures get intervals and tests.
- `repeated`: the episodes repeat one another, so they are no sample and support no verdict.
- `picked`: a search chose the seeds, perhaps for how they went on another arm, so they need be no fair sample.
- `partial`: some of the planned episodes have not run.
"""

Interval = list[float]
"""A low end and a high end."""

TAIL_95 = 0.025
"""The chance of error at each end of a two-sided 95% interval."""
