"""The allowance for a grid's many values, among which some pass or fail by chance alone.

The values with one verdict share one chance of error, so that any of them is upheld falsely no more often than one test
errs. A value is upheld by the first of three steps that it meets, and each step has a share of that chance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from situated.analysis.margins.records import Point, TriedValue
from situated.analysis.scans.edges import Aim

_CLEAR_SHARE = 0.1
_REPEATED_SHARE = 0.8
_STRICT_SHARE = 0.1
"""The three steps' shares of the chance of error, in the order that `Allowance.uphold` takes them."""
_NEIGHBOURHOOD = 3
"""Values that are equally strong are ranked by the mean over this many along each path."""
_RANKING_DECIMALS = 6
"""That mean is rounded, so that its last digits break no tie."""


@dataclass(frozen=True)
class Allowance:
    """Decides which of a grid's verdicts stand."""

    values: Sequence[TriedValue]
    """All of the grid's values. A map's come row by row."""
    shape: Sequence[int]
    """How many lie along each path."""
    level: float
    measure_chance: Callable[[TriedValue, Aim], float]
    """Gives the chance that a value on the figure would have shown its verdict as strongly."""
    retest: Callable[[Sequence[TriedValue], Aim, float], list[bool]]
    """Tests each of some values on fresh seeds at a level, and says whether it shows the verdict again."""

    def uphold(self, aim: Aim, first: int = 0) -> set[Point]:
        """Find the random values, from the place `first` on, whose verdict is `aim` and stands."""
        claimed = self._rank_strongest_first(aim, first)

        # 1. Some are so clear that none of all the grid's values is likely to be as clear by chance.
        most_chance = _CLEAR_SHARE * self.level / len(self.values)
        clear = {tried.point for tried in claimed if self.measure_chance(tried, aim) <= most_chance}
        doubtful = [tried for tried in claimed if tried.point not in clear]

        # 2. The others are tested again, and stand as far as the first that does not repeat. The order was fixed
        # beforehand, and an error needs the first false one to repeat, so their number costs nothing.
        repeats = self.retest(doubtful, aim, _REPEATED_SHARE * self.level)
        unbroken = len(list(takewhile(bool, repeats)))
        stragglers = [tried for tried, has_repeated in zip(doubtful, repeats, strict=True) if has_repeated][unbroken:]

        # 3. Those that repeated after the break are tested once more, and divide the last share between them.
        repeats = self.retest(stragglers, aim, _STRICT_SHARE * self.level / max(1, len(stragglers)))
        rescued = [tried for tried, has_repeated in zip(stragglers, repeats, strict=True) if has_repeated]

        return clear | {tried.point for tried in (*doubtful[:unbroken], *rescued)}

    def _rank_strongest_first(self, aim: Aim, first: int) -> list[TriedValue]:
        from scipy.ndimage import uniform_filter

        rates = np.array([np.nan if tried.rate is None else tried.rate for tried in self.values])
        support = np.nan_to_num(rates if aim == "pass" else 1 - rates)
        around = uniform_filter(support.reshape(self.shape), _NEIGHBOURHOOD, mode="nearest").ravel()
        places = np.lexsort((-around.round(_RANKING_DECIMALS), -support))
        ranked = [self.values[place] for place in places[places >= first]]
        return [tried for tried in ranked if tried.verdict == aim and tried.is_random]
