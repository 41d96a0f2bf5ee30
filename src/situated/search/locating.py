"""The looks that find about where a random line begins to fail. They feed its model, and claim nothing."""

import math

from situated.analysis.scans.criterion import Criterion, Trial
from situated.core.rounding import round_to_digits
from situated.search.inquiry import Inquiry, LineSearch
from situated.search.lines import ESTIMATE_DIGITS
from situated.search.model import FailureModel

_THIRDS = (1 / 3, 2 / 3)
"""Each round of narrowing tries the levels that cut the model's doubt about the curve's middle into three."""
_FEWEST_NARROWINGS = 3
_MOST_NARROWINGS = 8
_NARROW_ENOUGH = 0.06
"""Narrowing ends when those two levels are within this of each other in their logarithm, or half the spread."""

# Places on the curve, each by its `measure_excess`. At a figure of 95%, about 12%, 50% and 79% of episodes fail there.
FOOT = 0.07
MIDDLE = 0.47
_TOP = 0.78
_EDGE = 0
_DEAR_PLACES = (FOOT, _TOP, FOOT)
_CHEAP_PLACES = (FOOT, _EDGE, _EDGE)
"""Where a search looks, in turn, once it has narrowed down the middle."""

_SUSPECT_LOSS = 0.43
"""A look inside the margin is followed up if it loses this share of what must not be lost, as when half fail."""
_FOLLOW_UP = 4
"""The follow-up has this many times the seeds."""
_BAND_LOSS = 0.3
"""If the follow-up loses this share of what must not be lost, the level is in a band of failures."""

_FALL_NARROWINGS = 3
_FALLS_NARROW_ENOUGH = 0.12
"""The level at which a robot falls is only an estimate, so its narrowing ends sooner."""
_TOLERATED_FALLS = 0.05
"""It only scales the floors and ceilings of the model of falls."""


def _is_narrow(model: FailureModel, width: float) -> bool:
    """Say whether the curve's middle is known to within a width in its logarithm, or is beyond the range."""
    near, far = map(model.find_middle, _THIRDS)
    return near >= 1 or math.log(far / near) < max(width, model.spread / 2)


def locate(search: LineSearch, far_beyond: float = math.inf) -> Inquiry[None]:
    """Narrow down the middle of the curve, and then look at its foot and its top to learn how steep it is.

    Where episodes are dear, a middle that lies `far_beyond` a distance gets only one look at the foot.
    """
    effort = search.standard.effort
    for narrowings in range(_MOST_NARROWINGS):
        if narrowings >= _FEWEST_NARROWINGS and _is_narrow(search.model, _NARROW_ENOUGH):
            break
        values = [search.value_near(search.model.find_middle(third)) for third in _THIRDS]
        yield from search.look(values, effort.halving_seeds)
    places: tuple[float, ...] = _DEAR_PLACES
    if effort.is_cheap:
        places = _CHEAP_PLACES
    elif search.model.find_middle(_THIRDS[0]) * search.span.length > far_beyond:
        places = (FOOT,)
    for excess in places:
        yield from look_at(search, excess, effort.aiming_seeds)


def look_at(search: LineSearch, excess: float, seeds: int) -> Inquiry[None]:
    """Look at one place on the curve, such as its `MIDDLE`."""
    yield from search.look([search.value_near(search.model.find_level(excess))], seeds)


def measure_excess(search: LineSearch, trial: Trial) -> float:
    """Give the share that a trial lost of the successes that must not be lost. It is negative if it lost less."""
    standard = search.standard
    reference_rate = standard.reference_rate if trial.reference is None else trial.reference.look.rate
    must_keep = reference_rate * (1 - standard.tolerated)
    if not must_keep:
        return 0
    return 1 - trial.outcomes.look.rate / must_keep


def find_band(search: LineSearch) -> Inquiry[bool]:
    """Look inside the margin, and say whether there is a band of failures. If so, the search stops at it from then on.

    A delay or a gain can fail in a band and pass again beyond it, which no curve of the model does.
    """
    effort = search.standard.effort
    values = search.list_unseen(min(search.reach, search.estimate_distance()), effort.inside_pieces)
    if not values:
        return False
    trials = yield from search.look(values, effort.inside_seeds)
    pairs = zip(values, trials, strict=True)
    suspects = [value for value, trial in pairs if measure_excess(search, trial) >= _SUSPECT_LOSS]
    if not suspects:
        return False
    trials = yield from search.look(suspects, _FOLLOW_UP * effort.inside_seeds)
    for value, trial in zip(suspects, trials, strict=True):
        if is_in_a_band(search, value, trial):
            search.stop_at(value)
            return True
    return False


def is_in_a_band(search: LineSearch, value: float, trial: Trial) -> bool:
    """Say whether a level plainly fails, although some trial further out, and within reach, met the figure."""
    distance = search.span.distance(value)
    further = [other for other in search.tried if distance < search.span.distance(other.value) <= search.reach]
    # In pairs, a look loses nothing where the reference failed too, but that is no sign of a pass.
    passes_further = any(measure_excess(search, look) <= 0 and look.outcomes.won.any() for _, look in further)
    return passes_further and measure_excess(search, trial) >= _BAND_LOSS and not search.standard.may_be_luck(trial)


def locate_falls(search: LineSearch, upright_rate: float) -> Inquiry[float | None]:
    """Estimate the value at which half of the episodes fall, or give None if fewer do throughout the range.

    `upright_rate` is the share of the reference's episodes that do not fall.
    """
    if upright_rate <= 1 / 2:
        return search.span.first
    model = FailureModel(Criterion(at_least=1 - _TOLERATED_FALLS), upright_rate, _TOLERATED_FALLS)
    observed = 0
    for narrowings in range(_FALL_NARROWINGS + 1):
        for value, trial in search.tried[observed:]:
            model.observe(search.share_of(value), 1 - trial.outcomes.fell.mean(axis=0))
        observed = len(search.tried)
        if not any(tried.trial.outcomes.fell.any() for tried in search.tried):
            return None
        if narrowings == _FALL_NARROWINGS or _is_narrow(model, _FALLS_NARROW_ENOUGH):
            break
        values = [search.span.nearest(model.find_middle(third) * search.span.length) for third in _THIRDS]
        yield from search.look(values, search.standard.effort.halving_seeds)
    # The model counts only the falls of episodes that would have stayed upright without the fault.
    still_upright = 1 / 2 / upright_rate
    share = model.find_level(excess=max(0, 1 - still_upright / (1 - _TOLERATED_FALLS)))
    if share > 1:
        return None
    span = search.span
    distance = round_to_digits(share * span.length, ESTIMATE_DIGITS)
    return span.reaching(min(span.distance(span.end), distance))
