"""How many episodes of a group may be in flight at once, by the memory that the loop needs for each."""

from situated.engine.loop.batch import ArmGroup
from situated.engine.tables import FLOAT_BYTES

BATCH_BYTES = 64 * 2**20
"""The memory that one batch may take."""
_MOST_LANES = 32768

# An allowance for the arrays that exist during a step: this many copies of each signal.
_STATE_AND_READING_COPIES = 4
_ANSWER_COPIES = 2


def lane_limit(group: ArmGroup, record_bytes: int, declared_limit: int | None) -> int:
    """Work out the most lanes that a batch of the group may have, which is at least one.

    Args:
        group: The group.
        record_bytes: The memory that one episode's recorded steps take.
        declared_limit: The study's own `lanes`, if it gives that.
    """
    lane_bytes = _working_bytes(group) + record_bytes
    limits = [_MOST_LANES, int(BATCH_BYTES // lane_bytes), declared_limit, group.spec.most_lanes]
    limits += [policy.most_lanes for policy in group.policies]
    return max(1, min(limit for limit in limits if limit is not None))


def _working_bytes(group: ArmGroup) -> float:
    """Estimate the memory that the loop needs for one lane: the history that delays keep, and one step's signals."""
    spec = group.spec
    history = 0.0
    for variants in zip(*(arm.stages for arm in group.arms), strict=True):
        # Every lane has room for the longest delay that any arm gives this stage.
        history += max(min(bound.lateness.max(), spec.horizon) * len(bound.site.channels) for bound in set(variants))
    signals = _STATE_AND_READING_COPIES * (spec.state.width + spec.reading.width)
    signals += _ANSWER_COPIES * group.schedule.answer.width
    return FLOAT_BYTES * (history * len(group.schedule.entries) + signals)
