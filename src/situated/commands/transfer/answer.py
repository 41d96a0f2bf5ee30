"""The answer of `transfer`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from situated.analysis.conditions import StatedConditions
from situated.analysis.summary import Summary
from situated.commands.transfer.charts import draw_costs, draw_curve
from situated.core.records import Record, inline, keyed
from situated.core.text import format_count
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.populations.findings import (
    PREDICTORS,
    Costs,
    Estimate,
    FoldSizes,
    Hypothesis,
    IntervalCheck,
    NetCurve,
    PredictorName,
    SplitResult,
)
from situated.reporting.answer import Claim, Claims, StoredAnswer
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Element, Heading, Lead, Note, Paragraph, Table, Verdict, tabulate_pairs
from situated.reporting.numbers import format_percent

_STATEMENTS: dict[Hypothesis, str] = {
    "H1": "the learned code beats all three baselines on net",
    "H2": "it beats both codebook controls too",
    "H3": "it beats the full trace on loss alone",
}
_SHORT_NAMES: dict[PredictorName, str] = {
    "controller-only": "ctrl",
    "aggregate": "aggr",
    "full-trace": "trace",
    "learned": "learned",
    "scalar-book": "scalar",
    "profile-book": "profile",
    "shuffled": "shuffled",
}
_HASH_DIGITS_SHOWN = 12


@dataclass(frozen=True, kw_only=True)
class TransferFindings(Record):
    """What `transfer` finds of a population."""

    name: str
    controller: str
    stacks: int
    classes: int
    largest_class: int
    """How many stacks the largest class has."""
    probes: int
    held_out: int
    """How many of each stack's episodes are predicted."""
    design_hash: str = keyed("transport")
    """The hash of what is the same for every stack: the tasks, the horizon and the success rule."""
    random_split: SplitResult = inline()
    shifts: dict[str, SplitResult]
    """By a shift's name, the result when its kind of stack is the test fold."""
    warnings: list[str]
    stated: StatedConditions = inline()


def _format_bits(bits: float) -> str:
    """Round to a tenth, or from 100 on to a whole number, so that a row fits a terminal."""
    if abs(bits) < 100:
        return f"{bits:z.1f}"
    return f"{bits:z.0f}"


def _format_estimate(estimate: Estimate, separator: str = " to ") -> str:
    low, high = estimate.interval
    return f"{_format_bits(estimate.mean)} ({_format_bits(low)}{separator}{_format_bits(high)})"


def _state_verdicts(result: SplitResult) -> Element:
    if result.is_void:
        return Verdict(
            "VOID: shuffled labels beat the controller alone, so something leaks. Nothing is supported.", "fail"
        )
    sentences = {}
    for hypothesis, statement in _STATEMENTS.items():
        label = f"{hypothesis} {result.verdict_on(hypothesis).upper()}"
        lead = result.least_lead(hypothesis)
        bits = _format_estimate(lead.estimate)
        sentences[label] = f"that {statement}. Its least lead is {bits} bits, over {lead.rival}."
    return tabulate_pairs(sentences)


def _describe_folds(folds: FoldSizes) -> Element:
    return Note(f"Classes: {folds.train:,} to train, {folds.tune:,} to tune and {folds.test:,} to test.")


def _format_costs(label: str, costs: Costs) -> list[str]:
    probes = str(costs.probes) if costs.probes else "-"
    estimates = [_format_estimate(estimate, "-") for estimate in (costs.charge, costs.loss, costs.net)]
    return [label, probes, *estimates]


def _tabulate_costs(result: SplitResult) -> Element:
    rows = [_format_costs(costs.predictor, costs) for costs in result.predictors]
    rows.append(_format_costs("trace, for loss", result.fullest_trace))
    return Table(["bits a stack", "n", "charge (95%)", "loss (95%)", "net (95%)"], rows)


def _tabulate_curve(header: str, curve: NetCurve) -> Element:
    """Give a row of nets for each point of a curve, with a star on the lowest."""
    rows = []
    for value, nets in curve.items():
        least = min(nets.values())
        row = [f"{value:g}"]
        for predictor in PREDICTORS:
            mark = "*" if nets[predictor] == least else " "
            row.append(f"{nets[predictor]:.1f}{mark}")
        rows.append(row)
    names = [f"{_SHORT_NAMES[predictor]} " for predictor in PREDICTORS]  # The space stands over the marks.
    return Table([header, *names], rows)


def _describe_intervals(check: IntervalCheck) -> Element:
    return Paragraph(
        f"On {check.stacks:,} new stacks, predict's {100 * check.confidence:g}% intervals covered "
        f"{format_percent(check.coverage)} at a mean width of {check.width:.3f}. "
        f"From the aggregate score they covered {format_percent(check.aggregate_coverage)} at "
        f"{check.aggregate_width:.3f}. It warned of {format_percent(check.unusual_share)} of those stacks."
    )


def _lay_out_split(result: SplitResult) -> Iterator[Element]:
    yield _tabulate_costs(result)
    yield _tabulate_curve("net, by probes", result.probes_curve)
    yield _tabulate_curve("by price a bit", result.price_curve)
    if result.intervals:
        yield _describe_intervals(result.intervals)


class Transfer(StoredAnswer[TransferFindings]):
    """What seven predictors of a stack's success cost in bits, and whether the learned encoding beats the others.

    `transfer` returns it. It prints as `situated transfer` does, and is a dict with the keys of that command's JSON:

    - `stacks`, `classes`, `probes` and `held_out` count the stacks, their classes of identical noise-free behaviour,
      and each stack's observed and predicted episodes.
    - `predictors` has each one's `charge`, `loss` and `net` in bits a stack, each as a `mean` and a 95% `interval`.
    - `leads` says how much less a predictor costs than a `rival`. It `beats` the rival if the whole interval lies above
      1 bit.
    - `verdicts` says whether the learned encoding beats the three baselines (`H1`), both codebook controls too (`H2`),
      and the full trace on loss alone (`H3`). All are false if the run is `void`, which means that shuffled labels
      predicted success, so data has leaked.
    - `by_probes` and `by_price` have the nets with fewer probes, and at other prices of a bit.
    - `intervals` has the `coverage` and `width` of the intervals of `predict`, or is None for a small population.
    - `shifts` has the same results for each distribution shift, by its name, with the shifted stacks as the test fold.

    Attributes:
        table: A Polars frame with a row for each predictor, and its mean charge, loss and net.
        figures: Plotly figures of the costs and the nets.

    Example:
        >>> import situated
        >>> answer = situated.transfer("nine-cells", set={"sample.count": 40, "transfer": {"probes": [[-4, 2]]}})
        >>> answer.table.select("predictor", "charge").row(0)
        ('controller-only', 0.0)
    """

    findings_type = TransferFindings
    question = Question("transfer")
    title = "Transfer"

    @property
    def table(self) -> pl.DataFrame:
        """A row for each predictor, with its mean charge, loss and net."""
        rows = []
        for costs in self.findings.random_split.predictors:
            means = {"charge": costs.charge.mean, "loss": costs.loss.mean, "net": costs.net.mean}
            rows.append(costs.to_json() | means)
        return pl.DataFrame(rows)

    def heading(self) -> str:
        findings = self.findings
        return (
            f"{findings.name}: {format_count(findings.stacks, 'stack')} in {format_count(findings.classes, 'class')}, "
            f"{format_count(findings.probes, 'probe')}, {findings.held_out:,} held-out episodes"
        )

    def headline(self) -> list[Element]:
        result = self.findings.random_split
        if result.is_void:
            return [[_state_verdicts(result)]]
        best = result.best_predictor
        words = f'Once its information is paid for, success in a new setup is best predicted by "{best}".'
        return [[Lead(words), _state_verdicts(result)]]

    def elements(self, everything: bool = False) -> list[Element]:
        findings = self.findings
        elements: list[Element] = [[_describe_folds(findings.random_split.folds)]]
        elements += _lay_out_split(findings.random_split)
        for name, result in findings.shifts.items():
            heading = Heading(f"Under the shift {name}")
            elements.append([heading, _describe_folds(result.folds), _state_verdicts(result)])
            elements += _lay_out_split(result)
        note = (
            "n is the number of probes, and * marks the lowest net. To beat is to lead by more than 1 bit, at the "
            "interval's lower end. The learned code is made from the full trace, so it can win only by being short. "
            "A charge covers the message, and not the probes that produced it. The tasks, horizon and rule hash to "
            f"{findings.design_hash[:_HASH_DIGITS_SHOWN]}."
        )
        return [*elements, Note(note)]

    def charts(self) -> Iterator[Chart]:
        random_split = self.findings.random_split
        yield draw_costs("What each predictor costs", random_split)
        for name, result in self.findings.shifts.items():
            yield draw_costs(f"What each predictor costs, under the shift {name}", result)
        yield draw_curve("Net, by the number of probes", "probes", random_split.probes_curve)
        yield draw_curve("Net, by the price of a bit", "price of a bit", random_split.price_curve)

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        """Check the number of stacks, both in the evidence and in its side folder without noise.

        The verdicts would take the whole protocol to check, so they have only their seal.
        """
        # The reference is not one of the stacks.
        stack_counts = [len(folder.arms) - 1 for folder in (evidence, *sides.values())]
        yield Claim("stacks", [self.findings.stacks] * 2, stack_counts)
