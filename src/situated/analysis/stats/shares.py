"""One-sided binomial tests of a success rate against a figure, for whatever judges many arms at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from situated.analysis.stats.terms import Verdict
from situated.core.arrays import Floats


class Tally(NamedTuple):
    """How many of an arm's episodes speak for a pass, and how many for a failure."""

    won: int
    """The episodes that are known to have succeeded although every fault acted."""
    lost: int
    """The episodes that are known not to have succeeded. An error or an unscored episode is neither."""
    episodes: int

    def support(self, verdict: Verdict) -> int:
        """Count the episodes that speak for `pass`, or for `fail`."""
        return self.won if verdict == "pass" else self.lost

    def p_value(self, verdict: Verdict, figure: float) -> float:
        """Give the one-sided p-value for `pass`, or for `fail`."""
        return float(_chance_of_support(self.support(verdict), self.episodes, verdict, figure))


def _chance_of_support(support: ArrayLike, episodes: int, verdict: Verdict, figure: float) -> Floats:
    """Give the chance of this much support or more, at a true rate that lies right at the figure."""
    from scipy.special import bdtrc

    rate = figure if verdict == "pass" else 1 - figure
    return np.asarray(bdtrc(np.subtract(support, 1), episodes, rate))
