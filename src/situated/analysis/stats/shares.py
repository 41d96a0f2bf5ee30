"""One-sided binomial tests of a success rate against a figure, for whatever judges many arms at once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from situated.core.arrays import Floats


class Tally(NamedTuple):
    won: int
    """Those known to have succeeded although every fault acted."""
    lost: int
    """Those known not to have succeeded. An error or an unscored episode is neither."""
    episodes: int

    @classmethod
    def of(cls, arm: Mapping[str, Any], *, assisted: bool) -> "Tally":
        """`arm` is a row of the summary."""
        won = arm["autonomous"] + assisted * arm["assisted"]
        lost = arm["episodes"] - won - arm["error"] - arm["unscored"]
        return cls(max(0, won - arm["untried"]), lost, arm["episodes"])

    def pooled(self, other: "Tally") -> "Tally":
        return Tally(self.won + other.won, self.lost + other.lost, self.episodes + other.episodes)

    def support(self, verdict: str) -> int:
        """How many episodes speak for `pass`, or for `fail`."""
        return self.won if verdict == "pass" else self.lost

    def p_value(self, verdict: str, figure: float) -> float:
        return float(_chance(self.support(verdict), self.episodes, verdict, figure))


def _chance(support: ArrayLike, episodes: int, verdict: str, figure: float) -> Floats:
    """Of so much support or more, at a true rate that lies right at the figure."""
    from scipy.special import bdtrc

    return np.asarray(bdtrc(np.subtract(support, 1), episodes, figure if verdict == "pass" else 1 - figure))


def unspent(level: float, episodes: int, verdict: str, figure: float) -> float:
    """Counts are whole, so a test at `level` errs less often than that. This is by how much."""
    chances = _chance(np.arange(episodes + 1), episodes, verdict, figure)
    return level - float(chances[chances <= level].max(initial=0.0))
