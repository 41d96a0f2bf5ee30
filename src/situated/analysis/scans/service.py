"""A controller in service, which is one arm on which every fault is drawn from its range at once."""

from dataclasses import dataclass

from situated.analysis.scans.edges import Value
from situated.analysis.scans.outcomes import Outcomes, count_ways
from situated.analysis.stats.intervals import share_bounds
from situated.analysis.stats.terms import Interval
from situated.core.arrays import Floats
from situated.core.records import Record


def name_budget_arm(service_arm: str, multiple: Value) -> str:
    """Give the name of the arm that draws from a multiple of a service's ranges. It must not change."""
    return service_arm if multiple == 1 else f"{service_arm} x{multiple:.10g}"


@dataclass(frozen=True, kw_only=True)
class Counts(Record):
    """How an arm's episodes went."""

    episodes: int = 0
    successes: int = 0
    rate: float | None = None
    interval: Interval | None = None
    """Bounds on the true rate, which hold whichever way the episodes went that could not be scored."""
    terminated: int = 0
    """How many failed because the world ended them. For a robot, those are its falls."""
    failed_by: dict[str, int]
    """How many failed in each way, the commonest first. A way is "terminated", a limit's name, or an outcome."""


def find_drawn(outcomes: Outcomes, path: str) -> Floats:
    """Give the value that each episode drew for a fault's path. Of a jitter's range, it is the top that is drawn."""
    return outcomes.drawn[f"{path}.1" if path.endswith(".jitter") else path]


def count_outcomes(outcomes: Outcomes, level: float) -> Counts:
    """Count an arm's episodes. The interval misses the true rate with a chance of at most `level`."""
    look = outcomes.look
    low, _ = share_bounds(look.low, level / 2)
    _, high = share_bounds(look.high, level / 2)
    return Counts(
        episodes=outcomes.won.size,
        successes=int(outcomes.won.sum()),
        rate=look.rate,
        interval=[low, high],
        terminated=int(outcomes.fell.sum()),
        failed_by=count_ways(outcomes),
    )
