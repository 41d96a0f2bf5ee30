"""A scaling of each of a world's parameters that changes its true states, which trial episodes show."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from situated.commands.scan.catalogue.entry import Entry, Family, Omission, two_sided
from situated.commands.scan.catalogue.sizes import SHAKES, ReadingSizes
from situated.commands.scan.catalogue.traces import Traces
from situated.core.component import StackChanges
from situated.core.errors import InputError
from situated.worlds.abilities import IdleParameter, Tunable

_FURTHEST = (0.05, 10)
_EXPECTED = (0.8, 1.2)
"""How far a parameter is taken, and how far it is expected to go, as its least and its greatest multiple."""
_ALL_FACTORS = (*_EXPECTED, *_FURTHEST)


class _Round(NamedTuple):
    """One trial of the parameters that no earlier one has seen to act."""

    episodes: int
    most_steps: int | None
    factors: tuple[float, ...]
    """What the parameter is multiplied by."""
    is_shaken: bool = False
    is_open_loop: bool = False
    """Whether random commands take the place of the controller's."""


_ROUNDS = (
    _Round(episodes=1, most_steps=5, factors=_ALL_FACTORS),
    # Faults lead to states that the reference never reaches, such as against a stop.
    _Round(episodes=3, most_steps=None, factors=_ALL_FACTORS, is_shaken=True),
    # A parameter that acts in one episode of twenty shows among these 95% of the time.
    _Round(episodes=59, most_steps=None, factors=_FURTHEST),
)
"""The cheapest comes first, since most parameters show at once."""


class _Exclusion(NamedTuple):
    """Why a parameter is left out."""

    reason: str
    may_matter: bool = False
    yields_to_user: bool = False
    """Whether it is scanned all the same if the user names its fault."""


_ZERO = _Exclusion("it is zero, so no multiple changes it. To scan it, add [scan.NAME] with path, from and to")
_SCORING = _Exclusion("it changes the reward, the info or when an episode ends, and no true state")
_IDLE = _Exclusion(
    f"from {_FURTHEST[0]} to {_FURTHEST[1]} times its value, it changed nothing in trial episodes", yields_to_user=True
)
_UNTOLD = _Exclusion(
    "episodes do not repeat, so no trial can tell whether it changes the true states or only the scoring. "
    "If it is physical, give it an expected level under [scan]",
    may_matter=True,
    yields_to_user=True,
)


def scale_both_ways(parameter: str) -> Iterator[Entry]:
    """Give the two faults that multiply one of the world's parameters."""
    return two_sided(
        parameter,
        f"body.scale.{parameter}",
        harmless=1,
        furthest=_FURTHEST,
        expected=_EXPECTED,
        unit="x",
        reason="a model that is 20% off",
    )


class Parameters:
    """Sorts some of a world's parameters into those that are scanned and those that are left out."""

    def __init__(self, sizes: ReadingSizes, world: Tunable, names: Sequence[str]) -> None:
        self._sizes = sizes
        self._trials = sizes.trials
        self._world = world
        self._names = names
        self._baselines: dict[_Round, Traces] = {}

    def as_family(self) -> Family:
        return Family(tuple(entry.name for name in self._names for entry in scale_both_ways(name)), self._make)

    def _make(self, wanted: Collection[str]) -> Iterator[Entry | Omission]:
        for parameter in self._names:
            entries = [entry for entry in scale_both_ways(parameter) if entry.name in wanted]
            exclusion = self._find_exclusion(parameter) if entries else None
            for entry in entries:
                if exclusion is None:
                    yield entry
                else:
                    if_named = entry if exclusion.yields_to_user else None
                    yield Omission(entry.name, exclusion.reason, exclusion.may_matter, if_named)

    @cached_property
    def _non_constants(self) -> dict[str, str]:
        return self._world.explain_non_constants()

    def _find_exclusion(self, parameter: str) -> _Exclusion | None:
        """Say why a parameter is left out, or give None if it is to be scanned."""
        is_surely_physical = self._world.is_surely_physical(parameter)
        if not is_surely_physical and parameter in self._non_constants:
            return _Exclusion(self._non_constants[parameter])
        if self._is_zero(parameter):
            return _ZERO
        try:
            factors = self._list_accepted_factors(parameter)
        except IdleParameter:
            return _Exclusion("no step of the world depends on it")
        if not factors:
            return None  # It is then listed with the world's refusal, as any fault is.
        if is_surely_physical:
            # Most show at once, which spares the check of the loop. In one that does not repeat, none is left out.
            exclusion = self._try_parameter(parameter, factors)
            return exclusion if exclusion and self._loop_repeats else None
        if self._loop_repeats:
            return self._try_parameter(parameter, factors)
        # An open loop stays in few states, so it can show only that a parameter acts.
        if self._open_loop_repeats and self._try_parameter(parameter, factors, is_open_loop=True) is None:
            return None
        return _UNTOLD

    def _is_zero(self, parameter: str) -> bool:
        """Say whether a parameter, or each member of a group, is zero in the world and is not set by the stack."""
        try:
            members = self._world.members(parameter, to_set=False)
        except InputError:  # A MuJoCo model's damping leaves out the joints that have none.
            return True
        tuned = self._trials.plan.groups[0].arms[0].tuned
        return not any(self._world.physics[member] or member in tuned for member in members)

    def _list_accepted_factors(self, parameter: str) -> list[float]:
        factors = []
        for factor in _ALL_FACTORS:
            try:
                self._trials.bind(_multiply(parameter, factor))
            except IdleParameter:
                raise
            except InputError:
                continue
            factors.append(factor)
        return factors

    def _try_parameter(
        self, parameter: str, accepted_factors: list[float], *, is_open_loop: bool = False
    ) -> _Exclusion | None:
        """Run rounds until one shows a change of the true states, which gives None. Otherwise say what they showed."""
        exclusion = _IDLE
        for planned in _ROUNDS:
            trial = planned._replace(is_open_loop=is_open_loop)
            # Where the world refuses a far factor, the near ones stand in for it.
            factors = [factor for factor in accepted_factors if factor in trial.factors]
            if len(factors) < len(trial.factors):
                factors = accepted_factors
            for factor in factors:
                changed = self._trials.bind(self._shared_changes(trial) | _multiply(parameter, factor))
                difference = self._baseline(trial).compare_with(changed)
                if difference.in_states:
                    return None
                if difference.in_scoring:
                    exclusion = _SCORING
        return exclusion

    def _shared_changes(self, trial: _Round) -> StackChanges:
        """Give the changes that both sides of a trial have."""
        if trial.is_open_loop:
            return self._open_loop_changes
        if trial.is_shaken:
            return self._sizes.shake(SHAKES[0])
        return {}

    def _baseline(self, trial: _Round) -> Traces:
        if trial not in self._baselines:
            self._baselines[trial] = self._trace(self._shared_changes(trial), trial)
        return self._baselines[trial]

    def _trace(self, changes: StackChanges, trial: _Round) -> Traces:
        horizon = self._trials.plan.spec.horizon
        if trial.most_steps:
            horizon = min(horizon, trial.most_steps)
        episodes = self._trials.pick_episodes(self._trials.bind(changes), trial.episodes)
        return Traces(self._trials, episodes, horizon)

    def _repeats(self, changes: StackChanges) -> bool:
        """Say whether whole episodes go the same way twice under these changes."""
        twice = _Round(episodes=1, most_steps=None, factors=())
        difference = self._trace(changes, twice).compare_with(self._trials.bind(changes))
        return not (difference.in_states or difference.in_commands)

    @cached_property
    def _loop_repeats(self) -> bool:
        group = self._trials.plan.groups[0]
        return not (group.runs_user_code or group.is_remote) or self._repeats({})

    @cached_property
    def _open_loop_repeats(self) -> bool:
        return self._trials.accepts(self._open_loop_changes) and self._repeats(self._open_loop_changes)

    @cached_property
    def _open_loop_changes(self) -> StackChanges:
        """The changes that put random commands in place of the controller's own."""
        signal = self._trials.plan.spec.command
        changes = self._sizes.shake(1)
        changes["actuator.trial-off.kind"] = "gain"
        changes["actuator.trial-off.factor"] = signal.discrete.astype(float).tolist()
        if len(choices := self._sizes.list_choices()):
            changes["actuator.trial-slip.rate"] = 0.5
            changes["actuator.trial-hold.kind"] = "corrupt"
            changes["actuator.trial-hold.channels"] = choices.tolist()
            changes["actuator.trial-hold.rate"] = 1
            changes["actuator.trial-hold.to"] = signal.low[choices].tolist()
        return changes


def _multiply(parameter: str, factor: float) -> StackChanges:
    """Give the changes that multiply a parameter, after any of the stack's own."""
    return {"environment.trial-scale.kind": "scale", f"environment.trial-scale.{parameter}": factor}
