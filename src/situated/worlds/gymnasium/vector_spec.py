"""What a vector environment is like, by its spaces, its rows (sub-environments) and a trial."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import gymnasium

from situated.core.errors import InputError
from situated.core.spec import WorldSpec
from situated.worlds.base import Setting
from situated.worlds.gymnasium.known import KnownFacts, is_standard, look_up_facts
from situated.worlds.gymnasium.making import find_own_horizon, lift_time_limits
from situated.worlds.gymnasium.period import StepPeriod, find_step_period
from situated.worlds.gymnasium.spaces import make_signal
from situated.worlds.gymnasium.spec import find_goal
from situated.worlds.gymnasium.training_wrappers import AS_WRAPPED, account_for_wrappers
from situated.worlds.gymnasium.trial import try_environment
from situated.worlds.gymnasium.vector_apis import Vector
from situated.worlds.gymnasium.vector_trial import Seeding, VectorTrial

_UNSEEDED = (
    "The vector environment's rows cannot be seeded one by one. So arms are not paired, and episodes cannot be run "
    "again."
)
_REPEATS = (
    " One seed for all its rows does not repeat them either. If it is made with a fixed seed, it may go through the "
    "same episodes again, which then get no verdict, so have its factory draw a new one each time."
)


class VectorDescription(NamedTuple):
    """A vector's spec, and what is needed to set up and seed another from the same factory."""

    spec: WorldSpec
    seeding: Seeding
    resets_at_once: bool | None
    study_horizon: int | None
    """The study's horizon in steps, if it gives one."""
    limit_counts: Sequence[float]
    """The `Trial.limit_counts` of one row. It is empty if the rows' environments are not in this process."""


class _RowFacts(NamedTuple):
    """What can be learnt of a single row."""

    known: KnownFacts
    period: StepPeriod
    own_horizon: int | None
    limit_counts: Sequence[float] = ()
    warnings: tuple[str, ...] = ()


def describe_vector(vector: Vector, setting: Setting, declared_dt: float | None) -> VectorDescription:
    """Try a vector, set it up for the study, and describe it.

    Args:
        vector: The first vector that the factory made.
        setting: What the study asks of the world.
        declared_dt: The study's `world.dt` in seconds, if it gives one.
    """
    row = _examine_row(vector, setting, declared_dt)
    study_horizon = setting.horizon_in_steps(row.period.clock)
    horizon = study_horizon
    if not horizon:
        horizon = row.own_horizon
    if not horizon:
        raise InputError("this vector environment shows no time limit. Add horizon = N at the top of the study.")
    lift_vector_limits(vector, study_horizon, row.limit_counts)
    if not vector.local_rows:
        _check_remote_rows(vector, horizon, setting)

    first_readings = deepcopy(vector.reset(None))
    reading = make_signal(vector.reading_space, row.known.reading_names, [first_readings])
    command = make_signal(vector.action_space)
    trial = VectorTrial(vector, reading, command)
    if vector.resets_at_once is None and (setting.judges_state or setting.reads_info):
        vector.resets_at_once = trial.earns_after_ending(horizon)
    seeding = trial.find_seeding()

    episodes = "each episode a row's first after a reset; the state is the clean reading"
    spec = WorldSpec(
        state=reading,
        reading=reading,
        command=command,
        horizon=horizon,
        task_family=f"{_name_vector(vector)}: {setting.describe_tasks()}, {episodes}",
        dt=row.period.seconds,
        why_no_dt=row.period.clock.why_no_dt,
        goal=find_goal(reading),
        seeded=True,
        ignores_seeds=seeding is not Seeding.EACH_ROW,
        has_rewards=True,
        runs_user_code=True,
        never_terminates=row.known.never_terminates,
        most_lanes=vector.size,
        implementation=f"a vector environment of {vector.size} rows, with Gymnasium {gymnasium.__version__}",
        warnings=(*row.warnings, *_warn_of_seeding(seeding)),
        is_standard=_is_standard_vector(vector),
    )
    return VectorDescription(
        spec=account_for_wrappers(spec, vector.env, setting),
        seeding=seeding,
        resets_at_once=vector.resets_at_once,
        study_horizon=study_horizon,
        limit_counts=row.limit_counts,
    )


def _examine_row(vector: Vector, setting: Setting, declared_dt: float | None) -> _RowFacts:
    """Try the first row's own environment if it is in this process, and otherwise go by what the vector shows."""
    if not vector.local_rows:
        period = StepPeriod(declared_dt, "a vector environment does not show it")
        return _RowFacts(known=KnownFacts(), period=period, own_horizon=vector.find_time_limit())
    env = vector.local_rows[0]
    trial = try_environment(env, setting.seeds)
    period = find_step_period(env, trial, declared_dt)
    return _RowFacts(
        known=look_up_facts(env),
        period=period,
        own_horizon=find_own_horizon(env, trial.limit_counts),
        limit_counts=trial.limit_counts,
        warnings=period.warnings,
    )


def lift_vector_limits(vector: Vector, horizon: int | None, limit_counts: Sequence[float]) -> None:
    """Keep a vector's time limits from ending an episode before the study's horizon, as far as that can be done."""
    if vector.local_rows:
        for env in vector.local_rows:
            lift_time_limits(env, horizon, limit_counts)
    elif horizon and vector.find_time_limit() != horizon:
        vector.lift_time_limit()


def _check_remote_rows(vector: Vector, horizon: int, setting: Setting) -> None:
    """Refuse what cannot be put right in rows that are out of reach."""
    limit = vector.find_time_limit()
    if limit and limit < horizon:
        raise InputError(
            f"this vector truncates its rows after {limit:,} steps, and that limit cannot be lifted to the horizon of "
            f"{horizon:,}. Make the vector with a longer one, or lower the horizon."
        )
    if not setting.as_wrapped and (vector.remote_rows_have("obs_rms") or vector.remote_rows_have("return_rms")):
        raise InputError(
            "this vector's rows normalise their readings or rewards with running statistics. Take those wrappers off, "
            f"and give the controller's normalize. {AS_WRAPPED}"
        )


def _warn_of_seeding(seeding: Seeding) -> list[str]:
    if seeding is Seeding.EACH_ROW:
        return []
    if seeding is Seeding.WHOLE_VECTOR:
        return [_UNSEEDED]
    return [_UNSEEDED + _REPEATS]


def _name_vector(vector: Vector) -> str:
    """Name a vector by the id that it was made from, or else by its class."""
    if env_id := getattr(vector.registration, "id", None):
        return str(env_id)
    return type(vector.env).__name__


def _is_standard_vector(vector: Vector) -> bool:
    """Whether a vector's rows are one of Gymnasium's own environments."""
    if vector.local_rows:
        return is_standard(vector.local_rows[0])
    entry_point = getattr(vector.registration, "entry_point", "")
    return str(entry_point).startswith("gymnasium.envs.")
