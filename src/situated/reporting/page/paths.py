"""Where along each path of a sweep or a grid the episodes succeed, in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.core.component import is_number
from situated.evidence.reader import Evidence
from situated.reporting.charts.run import by_controller, of
from situated.reporting.elements import Box, Element
from situated.reporting.overview import sweep_sentence

_MOST_SWEEPS = 24


def _along_the_grid(evidence: Evidence, arms: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """For each numeric path, as for a sweep, with the grid's other paths pooled."""
    own = [arm for arm in arms if evidence.declared_arms[arm["arm"]]["section"] == "grid"]
    if not own or any(arm["basis"] == "partial" or arm["error"] or arm["unscored"] for arm in own):
        return
    pooled = ", over all values of its other paths" if len(evidence.study.grid) > 1 else ""
    for path in [path for path, values in evidence.study.grid.items() if all(map(is_number, values))]:
        rates: dict[float, set[float]] = {}
        for arm in own:
            rates.setdefault(arm["changes"][path], set()).add(arm["autonomous_rate"])
        shares = {
            value: "all" if seen == {1} else "none" if seen == {0} else "some" for value, seen in sorted(rates.items())
        }
        if len(set(shares.values())) > 1:
            yield {"path": f"In the grid{pooled}, {path}"} | {
                share: [value for value in shares if shares[value] == share] for share in ("all", "some", "none")
            }


def path_sentences(evidence: Evidence, answer: Mapping[str, Any]) -> Iterator[Element]:
    for controller, arms in by_controller(answer["arms"]).items():
        swept = [sweep for sweep in answer["sweeps"] if sweep["controller"] == controller][:_MOST_SWEEPS]
        if lines := [*swept, *list(_along_the_grid(evidence, arms))[:_MOST_SWEEPS]]:
            yield Box("bullets", [f"{sweep_sentence(line, answer['dt'])[:-1]}{of(controller)}." for line in lines])
