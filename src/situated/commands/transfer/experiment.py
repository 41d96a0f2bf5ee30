"""`transfer`: a population is run, sorted into classes, and put through the protocol."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from situated.analysis.conditions import state_conditions
from situated.commands.arguments import resolve_study, run_options
from situated.commands.asking import ask
from situated.commands.transfer.answer import Transfer, TransferFindings
from situated.core.arrays import Ints
from situated.core.component import Table
from situated.core.errors import InputError, needs_extra
from situated.core.records import Json
from situated.core.text import format_count
from situated.engine.plan.drawn import refuse_drawn_settings
from situated.engine.plan.plan import planning
from situated.engine.plan.repeatability import probe_repeatability
from situated.evidence.format import encode_seeds
from situated.evidence.layout import NOISE_FREE
from situated.populations.candidates import Tuning
from situated.populations.classes import classify_stacks
from situated.populations.population import hash_design, list_tasks, read_population, store_traces
from situated.populations.protocol import evaluate_split
from situated.populations.splits import find_shifted_stacks, split_at_random, split_by_shift
from situated.runs.rerun import complete_steps
from situated.runs.rounds import Rounds
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.transfer import FEWEST_CLASSES, split_episodes
from situated.worlds.abilities import HasTasks

_SEEDS_FOR_CLASSES = 4
"""On this many seeds, stacks are compared without noise. A world that lists its tasks takes one seed of each."""
_LENS = "physical, without noise and padded with the last state: it sorts stacks into classes"


class _Randomness(NamedTuple):
    """What is random in a population's study."""

    is_present: bool
    """Whether the world, a stage or the controller is random."""
    seeds: Sequence[int]
    noise_free_arms: dict[str, Table]
    """The changes of each stack's arm, with its random stages turned off."""


def _declare_population(declared: Declaration, controller: str | None, **more_keys: Any) -> Declaration:
    """Declare a study of one controller whose only arms, beside the reference, are its `[grid]` and `[sample]`."""
    keys = {key: value for key, value in declared.arguments.table.items() if key in ("grid", "sample")}
    return declared.variant(controller, **keys, **more_keys)


def _find_randomness(study: Declaration) -> _Randomness:
    with planning(study) as plan:
        probe_repeatability(plan)
        bound_arms = {arm.name: arm for group in plan.groups for arm in group.arms}
        has_random_world = any(not world.spec.deterministic for world in plan.worlds)
        has_random_stage = any(arm.random for arm in bound_arms.values())
        has_random_controller = any(repeatability.random for repeatability in plan.repeatability.values())

    noise_free_arms = {}
    for arm in study.arms[1:]:
        refuse_drawn_settings(bound_arms[arm.name], "each stack of a population is to be one robot")
        turned_off = {stage.site.path: False for stage in bound_arms[arm.name].stages if stage.random}
        noise_free_arms[arm.name] = arm.changes | turned_off
    return _Randomness(
        is_present=has_random_world or has_random_stage or has_random_controller,
        seeds=plan.seeds,
        noise_free_arms=noise_free_arms,
    )


def _find_classes(study: Declaration, randomness: _Randomness, rounds: Rounds) -> Ints:
    """Run the stacks without noise, and give each one's class. Shape (stacks,)."""
    # In a world that does not halt, a trace that ends early is not one that stands still.
    pads = bool(getattr(study.world, "halts", False))
    record = "steps" if pads else "episodes"
    seed_count = 1 if isinstance(study.world, HasTasks) else _SEEDS_FOR_CLASSES
    noise_free = study.variant(
        None,
        arms=randomness.noise_free_arms,
        seeds=encode_seeds(randomness.seeds[:seed_count]),
        record=record,
        separate_draws=False,
        twins=False,
    )
    return classify_stacks(rounds.run(noise_free), list(randomness.noise_free_arms), pads=pads)


def _check_enough_stacks(study: Declaration) -> None:
    stack_count = len(study.arms) - 1  # The reference is none of them.
    if stack_count < FEWEST_CLASSES:
        raise InputError(
            f"its [sample] and [grid] have {stack_count} stacks, and five folds take at least "
            f"{FEWEST_CLASSES} classes of them. Add more."
        )


def _check_enough_classes(class_count: int) -> None:
    if class_count < FEWEST_CLASSES:
        raise InputError(
            f"the stacks fall into {format_count(class_count, 'class')} with the same noise-free traces, and five "
            f"folds take at least {FEWEST_CLASSES}. Vary them more."
        )


def _run_experiment(declared: Declaration, controller: str | None, rounds: Rounds) -> Json:
    """Run the population and the protocol, and keep the answer with the evidence."""
    # What can be refused is refused before any episode is run.
    with needs_extra("learn", "sklearn"):
        import sklearn  # noqa: F401
    study = _declare_population(declared, controller)
    _check_enough_stacks(study)
    shifts = study.transfer.parsed_shifts()
    randomness = _find_randomness(study)
    split_episodes(study.transfer, randomness.seeds, list_tasks(study.world.to_table()))

    shares_draws = any(arm.own_draws is None for arm in study.arms[1:])
    if randomness.is_present and shares_draws:  # Shared random draws would correlate the folds.
        study = _declare_population(declared, controller, separate_draws=True)
    evidence = rounds.run(study)
    population = read_population(
        evidence, evidence.controllers[0], partial(complete_steps, study=study, may_import=False)
    )
    store_traces(rounds.writer, evidence, population)

    classes = _find_classes(study, randomness, rounds.make_side(NOISE_FREE))
    class_sizes = np.bincount(classes)
    _check_enough_classes(len(class_sizes))
    most_classes = study.transfer.classes
    shifted_splits = {}
    for name, shift in shifts.items():
        is_shifted = find_shifted_stacks(evidence, population.arms, shift)
        shifted_splits[name] = split_by_shift(name, is_shifted, classes, most_classes)

    tuning: Tuning = {}  # The random split fills this, and the shifts use its settings.
    random_result = evaluate_split(population, split_at_random(classes, most_classes), tuning)
    shifted_results = {name: evaluate_split(population, split, tuning) for name, split in shifted_splits.items()}
    findings = TransferFindings(
        name=study.name,
        controller=population.controller,
        stacks=len(classes),
        classes=len(class_sizes),
        largest_class=int(class_sizes.max()),
        probes=len(population.design.probes),
        held_out=len(population.design.held_out),
        design_hash=hash_design(evidence, population.design),
        random_split=random_result,
        shifts=shifted_results,
        warnings=rounds.collect_warnings(effects=False),
        stated=state_conditions(evidence, _LENS),
    )
    return rounds.keep(findings)


def transfer(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Transfer:
    """Test whether an encoding learned on some stacks predicts success on others, after a charge for its length.

    The study's `[sample]` or `[grid]` is the population of stacks, and its `[transfer]` says which episodes are probes.
    Each of seven predictors is given a different summary of a stack's probes, and predicts the stack's other episodes.
    The evidence that this leaves is what `predict` takes. It needs the `learn` extra.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        folder: Where to keep the evidence. Without one, it is temporary.
        controller: Which controller to use, if the study has several.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Transfer`, with what each predictor costs on stacks that it has not seen. A predictor's charge is the length
        of its summary in bits, its loss is its log loss in bits, and its net is their sum.

    Example:
        >>> import situated
        >>> answer = situated.transfer("nine-cells", set={"sample.count": 40, "transfer": {"probes": [[-4, 2]]}})
        >>> answer["verdicts"]
        {'H1': False, 'H2': False, 'H3': False}
    """
    find = partial(_run_experiment, resolve_study(study, set), controller)
    options = run_options(workers=workers, cluster=cluster, time_limit=None, overwrite=overwrite)
    return ask(Transfer, find, folder, options)
