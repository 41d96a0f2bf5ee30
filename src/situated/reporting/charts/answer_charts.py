"""The figures of `margin`, `blame`, `calibrate` and `transfer`."""

from collections.abc import Callable, Iterator, Mapping
from itertools import cycle, groupby
from typing import Any

from situated.commands.margin.answer import map_caveat
from situated.reporting.charts import drawing as charts
from situated.reporting.charts.drawing import BLUE, DASHES, GREY, INK, RED, SERIES, Chart
from situated.reporting.console import points

Answer = Mapping[str, Any]

_VERDICTS = {"pass": (BLUE, "circle", "+"), "inconclusive": (GREY, "diamond-open", "?"), "fail": (RED, "x", "x")}
_MOST_BARS = 20


def _rule(x: float, words: str) -> dict[str, Any]:
    line = {
        "type": "line",
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": INK, "dash": "dot", "width": 1.2},
    }
    return line | {"name": words, "showlegend": True}


def margin(answer: Answer) -> Iterator[Chart]:
    if len(answer["axes"]) == 2:
        down, across = answer["axes"]
        verdicts = {tuple(each["value"]): each["verdict"] for each in answer["values"]}
        rows = [[verdicts[row, column] for column in across["scanned"]] for row in down["scanned"]]
        shades = {"fail": 0.0, "inconclusive": 0.5, "pass": 1.0}
        named = [(each["path"], [f"{value:.10g}" for value in each["scanned"]]) for each in (across, down)]
        drawn = charts.cells(
            named[0], named[1], [[shades[each] for each in row] for row in rows],
            [[_VERDICTS[each][2] for each in row] for row in rows], [RED, "#f4f4f2", BLUE],
        )  # fmt: skip
        yield Chart("Where it passes", drawn, f"+ passes, x fails, and ? is inconclusive. {map_caveat(answer)}")
        return
    data = []
    for verdict, (colour, symbol, _) in _VERDICTS.items():
        if own := [each for each in answer["values"] if each["verdict"] == verdict]:
            rates = [each["rate"] for each in own]
            bounds = charts.whiskers(rates, [each["bounds"] for each in own], colour)
            marks = charts.series(verdict, [each["value"] for each in own], rates, colour, symbol)
            data.append(marks | {"mode": "markers", "error_y": bounds, "showlegend": True})
    shapes = [] if answer["last_pass"] is None else [_rule(answer["last_pass"], "last pass")]
    note = f"Whiskers are the two one-sided {100 * answer['confidence']:g}% bounds." * any(
        each["bounds"] for each in answer["values"]
    )
    yield Chart(
        "Each value that was tried",
        charts.figure(data, charts.axis(answer["axes"][0]["path"]), charts.share_axis("success"), shapes=shapes),
        note,
    )


def blame(answer: Answer) -> Iterator[Chart]:
    changes = sorted(answer["changes"], key=lambda each: -abs(each["shapley"]))[:_MOST_BARS]
    parts = [100 * each["shapley"] for each in changes]
    bounds = charts.whiskers(parts, [each["interval"] and [100 * end for end in each["interval"]] for each in changes])
    alone = charts.series(
        "its loss alone", [100 * each["alone"] for each in changes], range(len(changes)), INK, "diamond-open"
    )
    data = [charts.bar("its part of the loss", parts, {"color": RED}, error_x=bounds), alone | {"mode": "markers"}]
    x = charts.axis("points of success lost", zeroline=True, zerolinecolor=GREY)
    ends = [points(each["shapley"]) for each in changes]
    yield Chart(
        "Each change's part of the loss", charts.rows_of_bars([each["change"] for each in changes], data, x, ends)
    )


def calibrate(answer: Answer) -> Iterator[Chart]:
    arms = [(arm, list(group)) for arm, group in groupby(answer["curve"], lambda each: each["arm"])][: len(SERIES)]
    nuisance = {each["threshold"]: each["rate"] for each in arms[0][1]}
    measures: dict[str, Callable[[Answer], float | None]] = {
        "disturbances caught": lambda each: each["caught"] / each["disturbances"] if each["disturbances"] else None,
        "autonomous success": lambda each: each["autonomous_rate"],
    }
    for name, measure in measures.items():
        data = [
            charts.series(arm, [nuisance[each["threshold"]] for each in own], list(map(measure, own)), *look, dash)
            | {"hovertext": [f"threshold {each['threshold']:.4g}" for each in own], "showlegend": True}
            for (arm, own), look, dash in zip(arms, SERIES, cycle(DASHES), strict=False)
            if any(measure(each) is not None for each in own)
        ]
        if data:
            x = charts.axis("undisturbed episodes with an alarm", tickformat=".0%")
            drawn = charts.figure(
                data, x, charts.share_axis(name), shapes=[_rule(nuisance[answer["threshold"]], "calibrated")]
            )
            yield Chart(f"Operating curve: {name}", drawn, "Each point is one threshold, run on fresh seeds.")


def _nets(found: Answer, key: str, title: str) -> dict[str, Any]:
    rows = found[f"by_{key}"]
    data = [
        charts.series(name, [f"{each[key]:g}" for each in rows], [each["net"][name] for each in rows], *look, dash)
        for name, look, dash in zip(rows[0]["net"], SERIES, cycle(DASHES), strict=False)
    ]
    least, knowing_nothing = min(min(each["net"].values()) for each in rows), rows[0]["net"]["controller-only"]
    room = 0.2 * (knowing_nothing - least) + 0.2
    y = charts.axis("net bits a stack", range=[least - room, knowing_nothing + 2 * room])
    return charts.figure(data, charts.axis(title, type="category"), y, height=360)


def transfer(answer: Answer) -> Iterator[Chart]:
    for where, found in {
        "": answer,
        **{f", under the shift {name}": each for name, each in answer["shifts"].items()},
    }.items():
        rows = found["predictors"]
        means = {key: [row[key]["mean"] for row in rows] for key in ("loss", "charge", "net")}
        bounds = charts.whiskers(means["net"], [row["net"]["interval"] for row in rows])
        data = [
            charts.bar("loss", means["loss"], {"color": GREY}),
            charts.bar("charge", means["charge"], charts.fill(charts.GREEN, "/"), error_x=bounds),
        ]
        drawn = charts.rows_of_bars(
            [row["predictor"] for row in rows],
            data,
            charts.axis("bits a stack"),
            [f"{each:.1f}" for each in means["net"]],
        )
        yield Chart(
            f"What each predictor costs{where}", drawn, "Shorter is better. The whisker is the net's 95% interval."
        )
    note = "Lower is better. The full trace leaves the picture where it costs far more than knowing nothing."
    yield Chart("Net, by the number of probes", _nets(answer, "probes", "probes"), note)
    yield Chart("Net, by the price of a bit", _nets(answer, "price", "price of a bit"), note)
