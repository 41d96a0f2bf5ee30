"""`predict`: a new stack's success rate, from its probes and a population's evidence."""

from functools import partial
from pathlib import Path
from typing import Annotated

from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import check_complete
from situated.commands.predict.answer import Prediction, PredictionFindings
from situated.commands.result import Result, as_result
from situated.core.component import Component, parse
from situated.core.errors import InputError, format_list
from situated.core.fields import numeric
from situated.core.notices import warn
from situated.populations.compatibility import check_same_question
from situated.populations.findings import ArmPrediction
from situated.populations.population import CompleteSteps, read_population
from situated.populations.prediction import group_by_probes, predict_group
from situated.reporting.changes import Changes
from situated.runs.rerun import complete_steps
from situated.study.values import to_plain

_UNUSUAL_ARMS_NAMED = 6


class _Arguments(Component):
    """The arguments of `predict` that are checked as a study's keys are."""

    confidence: Annotated[float, numeric(least=0.5, most=0.999)]


def _complete_steps_of(result: Result) -> CompleteSteps:
    """Give the function that runs a result's episodes again. It imports no code that only the evidence names."""
    return partial(complete_steps, study=result._study, may_import=False)


def _find_predictions(
    known_result: Result, new_result: Result, controller: str | None, arm: str | None, confidence: float
) -> PredictionFindings:
    """Predict for the arms of a new result, from the population of a known one."""
    known = known_result._evidence
    new = new_result._evidence
    check_complete(new)
    if new.is_grown:
        raise InputError("a search chose those arms' seeds, so their episodes are no probes. Run the stack as a study.")
    known_controller = known.resolve_controller(controller)
    namesake = known_controller if known_controller in new.controllers else None
    new_controller = new.resolve_controller(namesake)
    warnings = check_same_question(known, known_controller, new, new_controller)
    population = read_population(known, known_controller, _complete_steps_of(known_result))

    arms = new.arms
    if arm is not None:
        arms = [new.resolve_arm(arm)]
    predictions: dict[str, ArmPrediction] = {}
    for group in group_by_probes(known, population.design, new, new_controller, arms):
        for prediction in predict_group(population, new, group, confidence, _complete_steps_of(new_result)):
            predictions[prediction.arm] = prediction

    unusual_arms = [name for name, prediction in predictions.items() if prediction.verdict == "unusual"]
    if unusual_arms:
        warnings.append(
            f"The probes of {format_list(unusual_arms, _UNUSUAL_ARMS_NAMED)} look unlike those of any stack that it "
            "was fitted on, so they get no prediction. Add stacks like them to the population. One in twenty of its "
            "own is as unusual."
        )
    return PredictionFindings(
        population=known.study.name,
        stacks=len(population.arms),
        held_out=len(population.design.held_out),
        confidence=confidence,
        predictions=[predictions[name] for name in arms if name in predictions],
        warnings=warnings,
        stated=state_conditions(known),
    )


def predict(
    population: Result | str | Path,
    probes: Result | str | Path,
    *,
    arm: str | None = None,
    controller: str | None = None,
    confidence: float = 0.9,
) -> Prediction:
    """Predict a new stack's success rate from a few of its episodes, with a model fitted to a population of stacks.

    Those few episodes are the probes. They must have the population's tasks, success rule and controller. An arm whose
    probes are unlike those of the population gets no prediction. It needs the `learn` extra.

    Args:
        population: The evidence of a study with a `[sample]` or `[grid]`, such as `transfer` leaves.
        probes: The new stack's evidence. For a log, pass what `score` made of it.
        arm: The one arm of the probes to predict for. By default it is each of them.
        controller: Which controller to use, if the study has several.
        confidence: The coverage of the intervals over stacks like the population's, from 0.5 to 0.999.

    Returns:
        A `Prediction`, with the share of the held-out episodes in which each arm is expected to succeed unaided. Its
        split-conformal interval holds on average over stacks like the population's, and not for each one.

    Example:
        >>> import situated
        >>> population = situated.run("nine-cells", set={"sample.count": 200})
        >>> probes = situated.run("nine-cells", set={"sample.count": 2, "sample.seed": 5})
        >>> (reference,) = situated.predict(population, probes, arm="reference")["predictions"]
        >>> reference["probe_successes"], reference["rate"] > 0.8
        (8, True)
    """
    arguments = parse(_Arguments, to_plain({"confidence": confidence}), "")
    known = as_result(population)
    new = as_result(probes)
    findings = _find_predictions(known, new, controller, arm, arguments.confidence)
    warn(findings.warnings)
    return Prediction.from_findings(findings).set_changes(Changes.of(new._evidence))
