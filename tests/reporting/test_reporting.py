import csv
import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import cartpole, line, play, tracker

import situated
from situated.reporting.numbers import format_percent, format_rate_interval


def words(report):
    return " ".join(repr(report).split())


def crowded():
    """Every outcome, with returns, alarms and long names."""

    def script(seed, t):
        return 1e5 / (seed != 3), False, False, {} if seed == 2 else {"won": seed % 2 == 0}

    grid = {"monitor.threshold": [0.5, 100.0], "operator.kind": ["neutral", "none"]}
    stack = {"monitor.threshold": 100, "operator.command": 0}
    return play(script, success={"kind": "info", "key": "won"}, stack=stack, grid=grid, seeds=1200, horizon=2)


@pytest.mark.slow
def test_no_figure_or_name_is_cut_to_fit_any_width(cli, monkeypatch):
    result = crowded()
    text = repr(result)
    assert max(map(len, text.splitlines())) <= 80
    for width in (20, 60, 200):
        monkeypatch.setenv("COLUMNS", str(width))
        shown = cli("show", result.folder).out.split()
        for arm in result.arms.to_dicts():
            counts = [f"{arm[outcome]:,}" for outcome in ("autonomous", "assisted", "failure", "aborted", "error")]
            assert {*counts, format_percent(arm["success_rate"]), format_rate_interval(arm["interval"])} <= set(shown)
            assert arm["arm"] in shown


@pytest.mark.slow
def test_every_report_states_its_conditions_and_its_limits():
    result = cartpole(arms={"late": {"sensor.delay.steps": 5, "actuator.delay": {"steps": 1, "fill": 1}}})
    for report in (result, result.compare(), result.compare("reference", "late"), situated.replay(result, "late")):
        text = words(report)
        assert max(map(len, repr(report).splitlines())) <= 80
        assert "\u2026" not in text
        for condition in (
            "tasks CartPole-v1",
            "success rule survive",
            "compared by ",
            "sensor.delay: first, actuator.delay: 1",
            "do not show",
        ):
            assert condition in text


@pytest.mark.slow
def test_a_sweep_is_put_in_words_without_assuming_that_more_is_worse():
    result = line(stack={"goal.gain.factor": 1}, sweep={"goal.gain.factor": [2, -1, 0]})
    assert result.to_dict()["sweeps"] == [
        {"controller": "controller", "path": "goal.gain.factor", "all": [1], "some": [-1, 0, 2], "none": []}
    ]
    assert "all episodes succeeded unaided at 1 (20 ms); none at 6 (120 ms)" in words(
        cartpole(sweep={"sensor.delay.steps": [6, 1]})
    )


@pytest.mark.slow
def test_thousands_of_arms_are_summarised():
    result = tracker(
        grid={"sensor.gain.factor": [n / 10 for n in range(50)], "sensor.delay.steps": range(40)}, record="episodes"
    )
    succeeded = result.arms["autonomous"].sum()
    assert len(repr(result).splitlines()) < 80
    assert len(repr(result.compare()).splitlines()) < 80
    assert f"100% {succeeded:,} " in words(result)
    assert f" 0% {2001 - succeeded:,} " in words(result)


def test_a_failure_report_says_why_how_far_and_what_was_last_seen_and_done():
    result = line(stack={"body.gain.factor": 0})
    said = "full length. Its final error was 3. The controller last observed left. Its last command was step-left."
    assert said in words(result)
    assert result.failures.select("why", "final_error", "last_observed", "last_command").row(0) == (
        "after 4 steps, it had run for its full length", 1, [1], [1],
    )  # fmt: skip


def test_rounding_never_flatters():
    assert [format_percent(rate) for rate in (1, 0.99996, 0.9994, 0.00004, 0)] == [
        "100%",
        "99.996%",
        "99.94%",
        "0.004%",
        "0%",
    ]
    assert format_rate_interval([0.96378, 0.99951]) == "96.3-100%"
    assert format_rate_interval([0.9999963, 1.0]) == "99.99963-100%"


HOSTILE = ["[bold]x[/bold]", "\x1b[31mred", "=1+1", "@sum", 'a,b"c\nd', ":smile:"]


def test_users_names_stay_text_in_the_terminal_and_in_a_spreadsheet():
    result = tracker(name="[red]study", arms={name: {} for name in HOSTILE})
    text = repr(result) + repr(result.compare())
    assert "\x1b" not in text
    assert all(name in text for name in ("[red]study", "[bold]x[/bold]", ":smile:", "\\x1b[31mred"))
    situated.export(result, "rows.csv")
    with Path("rows.csv").open(newline="") as file:
        names = [row["arm"] for row in csv.DictReader(file)]
    assert names[1:] == ["[bold]x[/bold]", "\x1b[31mred", "'=1+1", "'@sum", 'a,b"c\nd', ":smile:"]


@pytest.mark.parametrize("steps", [False, True])
def test_each_format_holds_the_same_rows(steps):
    result = cartpole(sweep={"sensor.delay.steps": [6]}, horizon=15)
    frame = result.steps() if steps else result.episodes
    for ending in ("jsonl", "csv", "parquet"):
        situated.export(result, f"rows.{ending}", steps=steps)
    assert_frame_equal(pl.read_parquet("rows.parquet", columns=frame.columns), frame)
    frame = pl.read_parquet("rows.parquet")
    assert [json.loads(row) for row in Path("rows.jsonl").read_text().splitlines()] == frame.to_dicts()
    signal = "next_state" if steps else "last_observed"
    assert pl.read_csv("rows.csv")[f"{signal}_3"].to_list() == frame[signal].list.get(3).to_list()


def test_json_lines_are_strict_when_a_state_overflows():
    situated.export(tracker(controller={"kind": "proportional", "gain": -1e200}), "rows.jsonl", steps=True)
    rows = [json.loads(row, parse_constant=pytest.fail) for row in Path("rows.jsonl").read_text().splitlines()]
    assert rows[-1]["next_state"] == [None]


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"file": "rows.csv", "steps": True}, "holds no steps"),
        ({"file": "rows", "format": "cvs"}, '"csv"'),
        ({"file": "controller.py"}, "not a .jsonl"),
        ({"file": ".", "format": "csv"}, "not a .jsonl"),
        ({"file": "absent/rows.csv"}, "cannot write"),
        ({"file": "out/episodes/000000.parquet"}, "part of the evidence"),
    ],
)
def test_an_export_that_cannot_be_made_is_refused(options, refusal):
    with pytest.raises(situated.InputError, match=refusal):
        situated.export(tracker("out", record="episodes"), **options)
