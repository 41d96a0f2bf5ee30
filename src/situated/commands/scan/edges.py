"""Finding where a line stops passing. Cheap looks only choose what to try. Fresh seeds decide what is claimed."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.analysis.scans.looks import Look
from situated.analysis.scans.rate_tests import RateTest, ZeroFailureTest
from situated.analysis.stats import betting
from situated.commands.scan.findings import Attempt, Claim, Confirmation, Edge, Probe, find_confirmed
from situated.commands.scan.lines import Span
from situated.commands.scan.looks import DEEP, SPENT, Standard
from situated.commands.scan.trials import FEWEST_SEEDS, Inquiry
from situated.runs.stopping import choose_next_look

_FIRST_SHARES = (1 / 64, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
_SMALLEST_SHARE = 2.0**-14
_BACK_OFF = (0, 1, 2, 3.5, 5.5)
_LEAST_RETREAT = (0, 0, 0.15, 0.5)
"""Of the way out, for each attempt. Success can lie just short of the figure long before the edge."""
_BEFORE_THE_REST = 16  # a run of straight successes is given up at its first failure
_FIRST_LOOKS = {"pass": 32, "fail": 4}


class Searched(NamedTuple):
    looks: dict[float, Look]
    """From the start outwards."""
    passes: list[float]
    """The values to confirm, in the order in which they are to be tried."""
    failures: list[float]


class Attempted(NamedTuple):
    """The attempts at one claim, and the test that judged each."""

    attempts: list[Attempt]
    tests: list[RateTest]


def _is_promising(look: Look, reference: Look, standard: Standard) -> bool:
    if look.is_exact:
        return look.rate >= standard.figure
    excused = 1 - reference.low[: len(look)]  # a seed that fails anyway says nothing about the fault
    lost = np.maximum(0, 1 - look.low - np.pad(excused, (0, len(look) - len(excused))))
    return bool(lost.sum() <= standard.tolerated * len(look))


def _outwards(span: Span, looks: dict[float, Look]) -> dict[float, Look]:
    return dict(sorted(looks.items(), key=lambda item: span.distance(item[0])))


def _between(span: Span, near: float, far: float, width: float, pieces: int) -> list[float]:
    """Values that cut the gap between two, unless it is within that share of the way out."""
    low, high = span.distance(near), span.distance(far)
    if high - low <= max(width * high, _SMALLEST_SHARE * span.distance(span.last)):
        return []
    return sorted({span.at(distance) for distance in np.linspace(low, high, pieces + 1)[1:-1].tolist()} - {near, far})


def _is_cliff(looks: dict[float, Look], beyond: list[float], standard: Standard) -> bool:
    """Whether nothing fails, or all does at once. More seeds at the edge would then only repeat the confirmation."""
    return not standard.is_deep and not any(looks[value].low.any() for value in beyond[:2])


def _may_act_rarely(look: Look, reference: Look) -> bool:
    """A loop at rest feels nothing until it is disturbed, and a few seeds may have no disturbance."""
    return not look.is_exact and len(look) < len(reference) and look.moves_as(reference)


def _last_good(span: Span, looks: dict[float, Look], reference: Look, standard: Standard) -> Inquiry[float | None]:
    """Narrows the first gap, and gives more seeds only to the value at its edge. It adds to `looks`."""
    seeds = standard.depth if standard.is_deep else 3

    def can_deepen(value: float | None) -> bool:
        return value is not None and not looks[value].is_exact and len(looks[value]) < standard.depth

    while True:
        values = list(_outwards(span, looks))
        is_good = [_is_promising(looks[value], reference, standard) for value in values]
        edge = [*is_good, False].index(False)
        good, bad, between = [None, *values][edge], [*values, None][edge], []
        if bad is not None:
            is_rough = standard.depth <= seeds < DEEP  # a finer gap would be lost in the noise of so few seeds
            width, pieces = (
                (0.01, 5) if looks[bad].is_exact else (0.1 if is_rough else 0.04, 2 if 3 < seeds < DEEP else 3)
            )
            between = _between(span, span.first if good is None else good, bad, width, pieces)
        if bad is not None and can_deepen(bad) and (standard.is_deep or any(is_good[edge:])) and looks[bad].low.any():
            looks |= yield {bad: standard.depth}  # it may be chance
        elif bad is None and good is not None and _may_act_rarely(looks[good], reference):
            looks |= yield {good: len(reference)}
            seeds = max(seeds, standard.depth)
        elif between:
            looks |= yield dict.fromkeys(between, seeds)
        elif good is not None and can_deepen(good) and not (seeds == 3 and _is_cliff(looks, values[edge:], standard)):
            looks |= yield {good: min(standard.depth, max(24, seeds, 4 * len(looks[good])))}
            seeds = seeds if _is_promising(looks[good], reference, standard) else max(seeds, len(looks[good]))
        else:
            return good


def _unseen(span: Span, looks: dict[float, Look], good: float | None, pieces: int) -> list[float]:
    """Values that leave no gap inside the margin wider than one of so many pieces of it."""
    reach = 0 if good is None else span.distance(good)
    seen = sorted({0.0, *(own for own in map(span.distance, looks) if own <= reach)})
    cuts = (np.linspace(low, high, math.ceil(pieces * (high - low) / reach - 1e-9) + 1) for low, high in pairwise(seen))
    return sorted({span.at(own) for cut in cuts for own in cut[1:-1].tolist()} - {span.first, *looks})


def search(
    span: Span, reference: Look, standard: Standard, expected: float | None, *, from_start: bool
) -> Inquiry[Searched]:
    """Looks along the whole span, and then for where the passes end and where failures become plain."""
    values = {span.at(share * span.distance(span.last)) for share in _FIRST_SHARES} - {span.first}
    if expected is not None and (standard.is_deep or reference.is_exact):  # only then can one look show a narrow band
        values |= {span.at(span.distance(expected), 12)} - {span.first}
    first_seeds = 24 if standard.is_deep else FEWEST_SEEDS
    looks = dict((yield dict.fromkeys(sorted(values | {span.first} if from_start else values), first_seeds)))
    good = yield from _last_good(span, looks, reference, standard)
    # A delay or a gain can fail in a band, and pass again beyond it.
    while inside := _unseen(span, looks, good, 16 if standard.is_deep or reference.is_exact else 7):
        looks |= yield dict.fromkeys(inside, first_seeds)
        good = yield from _last_good(span, looks, reference, standard)
    seeds = standard.depth if standard.is_deep else standard.depth // 2
    while True:
        looks = _outwards(span, looks)
        order = list(looks)
        beyond = {value: looks[value] for value in order[0 if good is None else order.index(good) + 1 :]}
        failures, end = _failures(beyond, standard), order[-1]
        if failures and (place := order.index(failures[0])):
            nearer = looks[order[place - 1]]
            is_doubtful = standard.is_deep and not nearer.is_exact and len(nearer) < seeds
            more = [order[place - 1]] if is_doubtful else _between(span, order[place - 1], failures[0], 0.2, 2)
        else:
            more = [end] if beyond and not (failures or looks[end].is_exact) and len(looks[end]) < seeds else []
        if not more:
            return Searched(looks, [] if good is None else _passes(span, good, looks[good], beyond), failures)
        looks |= yield dict.fromkeys(more, seeds)


def _passes(span: Span, good: float, look: Look, beyond: dict[float, Look]) -> list[float]:
    """The more gently success falls away, the further each attempt steps back."""
    if look.is_exact:
        return [good]
    near = span.distance(good)
    halved = next((span.distance(value) for value, own in beyond.items() if own.rate <= 0.5), math.inf)
    stride = max(span.step or 0, min(0.15, max(0.03, 0.8 * (halved / (near or 1) - 1))) * near)
    # The very edge of what a few seeds pass seldom passes many, so that attempt would be wasted.
    is_rash = bool(beyond) and len(look) < DEEP and not span.step
    steps = zip(_BACK_OFF[is_rash:], _LEAST_RETREAT, strict=False)
    values = (span.at(near - max(back * stride, least * near)) if back else good for back, least in steps)
    return [value for value in dict.fromkeys(values) if value != span.first or value == good][: len(SPENT)]


def _failures(beyond: dict[float, Look], standard: Standard) -> list[float]:
    """The nearest that fail often enough to be shown soon, and then the nearest that fail plainly."""
    lost = {value: 1 - float(look.high.mean()) for value, look in beyond.items()}
    allowed = 1 - standard.figure
    likely = [
        value
        for value, look in beyond.items()
        if lost[value] > min(allowed * (1 if look.is_exact else 1.6 if len(look) >= DEEP else 6), (1 + allowed) / 2)
    ]
    # Many seeds can show a failure that is too rare to be plain, as when only some episodes are disturbed.
    likely = likely or [value for value, look in beyond.items() if len(look) >= DEEP / 2 and lost[value] > 3 * allowed]
    plain = (next((value for value in likely[2:] if lost[value] >= least), None) for least in (0.4, 0.9))
    return [value for value in dict.fromkeys([*likely[:2], *plain]) if value is not None]


def confirm(verdict: Claim, values: list[float], known: dict[float, Look], standard: Standard) -> Inquiry[Attempted]:
    """Each attempt, up to the first that has the verdict. A value on which nothing is random needs no fresh seeds."""
    attempts: list[Attempt] = []
    tests: list[RateTest] = []
    limit = standard.cap if verdict == "pass" else min(standard.cap, 2 * standard.depth)
    for value, share in zip(values, SPENT, strict=False):
        level, look = share * standard.level, known.get(value)
        is_fresh = not (look and look.is_exact)
        test = standard.choose_test(verdict, len(attempts), level)
        straight = test.seeds if isinstance(test, ZeroFailureTest) else None
        count = min(straight, _BEFORE_THE_REST) if straight else _FIRST_LOOKS[verdict]
        while is_fresh:
            look = (yield {value: count})[value]
            if straight and count < straight and (look.low == 1).all():
                count = straight
                continue
            backed = (look.low, standard.figure) if verdict == "pass" else (1 - look.high, 1 - standard.figure)
            needed = betting.fewest_to_pass(*backed, level)
            if straight or test.decide(look) != "inconclusive" or needed > limit or count == limit:
                break
            count = choose_next_look(count, needed, limit)
        assert look
        found = test.decide(look)
        attempts.append(
            Attempt(value=value, verdict=found, seeds=len(look), rate=look.rate, level=level, is_fresh=is_fresh)
        )
        tests.append(test)
        if found == verdict:
            break
    return Attempted(attempts, tests)


def describe_edge(span: Span, looks: dict[float, Look], confirmation: Confirmation, last_pass: float | None) -> Edge:
    """Sum up what was tried along one line."""
    first_fail = find_confirmed("fail", confirmation.failures)
    islands = []
    if first_fail is not None:
        beyond = [value for value in looks if span.distance(value) > span.distance(first_fail)]
        islands = [value for value in beyond if looks[value].rate == 1]
    widest_gap = None
    if last_pass is not None:
        reach = span.distance(last_pass)
        inside = [distance for distance in map(span.distance, looks) if distance < reach]
        widest_gap = round(max(far - near for near, far in pairwise([0.0, *inside, reach])), 12)
    return Edge(
        first_fail=first_fail,
        islands=islands,
        widest_gap=widest_gap,
        probes=[Probe(value=value, seeds=len(look), rate=look.rate) for value, look in looks.items()],
        confirmation=confirmation,
    )
