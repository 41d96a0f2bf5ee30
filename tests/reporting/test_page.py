"""When the HTML report is written, and its figures as objects. tests/extras opens it in a browser."""

import html
import re
from pathlib import Path

import pytest
from support import tracker, tracker_study

import situated

NOISY = {"stack": {"sensor.noise.std": 0.05}}


@pytest.mark.slow
def test_a_report_never_outlives_its_records(cli):
    assert cli("run", "tracker-settle", "--set", "seeds=5", "-o", "out").code == 0
    assert "all 5 episodes" in Path("out/report.html").read_text()
    assert situated.verify("out")
    assert cli("run", "tracker-settle", "--set", "seeds=7", "-o", "out", "--no-report").code == 0
    assert not Path("out/report.html").exists()
    assert cli("report", "out", "--json").json == {"report": "out/report.html"}
    assert "all 7 episodes" in Path("out/report.html").read_text()


def test_a_report_is_not_written_over_the_records(cli):
    before = (tracker("out").folder / "manifest.json").read_bytes()
    assert cli("report", "out", "-o", "out/manifest.json").code == 2
    assert Path("out/manifest.json").read_bytes() == before


@pytest.mark.slow
def test_a_page_of_many_arms_says_what_it_left_out():
    result = tracker(sweep={"actuator.gain.factor": [each / 100 for each in range(400)]})
    with pytest.raises(situated.InputError, match="Name a file"):
        situated.report(result)
    page = situated.report(result, "page.html").read_text()
    assert "has 200 of the 401 arms" in page
    assert "of the 401 episodes" in page
    assert len(page) < 15e6


def test_a_heat_map_has_each_arms_rate_in_its_cell():
    delays, factors = [0, 1, 3], [0.1, 1.0]
    result = tracker(**NOISY, grid={"sensor.delay.steps": delays, "actuator.gain.factor": factors}, seeds=20)
    rates = {
        (arm["sensor.delay.steps"], arm["actuator.gain.factor"]): arm["autonomous_rate"]
        for arm in result.arms.to_dicts()
    }
    cells = result.figures["Autonomous success over sensor.delay.steps and actuator.gain.factor"].data[0].z
    assert [list(row) for row in cells] == [[rates[delay, factor] for factor in factors] for delay in delays]
    assert len(set(rates.values())) > 2


@pytest.mark.slow
def test_a_notebook_gets_tables_with_names_as_text_and_figures():
    study = tracker_study(arms={"<b>late": {"sensor.delay.steps": 3, "actuator.gain.factor": 1.5}})
    for answer in (situated.run(study), situated.blame(study, "<b>late")):
        shown = answer._repr_html_()
        assert "<table" in shown
        assert "&lt;b&gt;late" in shown
        assert "<b>late" not in shown
        assert all(figure.data for figure in answer.figures.values())
        assert answer.figures


def answer_of(evidence, section="the-answer"):
    page = situated.report(evidence, "page.html").read_text()
    return html.unescape(re.sub("<.*?>", "", page.partition(f'id="{section}"')[2].partition("</section>")[0]))


def test_unscored_episodes_are_not_shown_as_failures():
    grid = {"sensor.delay.steps": [1, 2], "actuator.gain.factor": [0.5, 1]}
    result = tracker(
        success={"kind": "python", "entry": lambda steps: None}, sweep={"sensor.delay.steps": [1]}, grid=grid
    )
    said, figures = answer_of(result), list(result.figures.values())
    assert "the one episode could not be scored" in said
    assert "Some episodes could not be scored with each of these" in said
    assert "failed" not in said
    assert "fell short" not in said
    assert (set(figures[1].data[0].y), {cell for row in figures[2].data[0].z for cell in row}) == ({None}, {None})


@pytest.mark.slow
def test_the_answer_tells_a_grid_from_a_sweep_and_leaves_out_no_kind_of_arm():
    sweep = {"sensor.delay.steps": [1, 4], "actuator.limit": [{"min": -0.001, "max": 0.001}]}
    factors = [each / 100 for each in range(1, 46)]
    result = tracker(sweep=sweep, grid={"actuator.gain.factor": factors, "sensor.delay.steps": [0]})
    edge = max(factor for factor in factors if (1 - 0.55 * factor) ** 40 > 0.1)
    said = answer_of(result, "as-each-fault-grows")
    assert "sensor.delay.steps: all episodes succeeded unaided at 1; none at 4." in said
    assert re.search(
        rf"In the grid, over all values of its other paths, actuator.gain.factor: .* 0.01 to {edge}\.", said
    )
    assert "With commands held between -0.001 and 0.001, the one episode failed." in answer_of(result)
    curve = result.figures["Success along actuator.gain.factor, over the whole grid"].data[0]
    assert list(curve.y) == [factor > edge for factor in curve.x]
    assert list(curve.x) == factors


@pytest.mark.slow
def test_blame_names_no_culprit_where_nothing_is_lost():
    study = tracker_study(arms={"both": {"sensor.delay.steps": 4, "actuator.gain.factor": 0.3}})
    found = situated.blame(study, "both", "out")
    assert (found["rates"], found["interactions"][0]["kind"]) == ([1, 1], "offset")
    assert "no loss to share out" in answer_of(found)


@pytest.mark.slow
def test_a_map_counts_what_it_could_not_judge():
    ends = {"sensor.delay.steps": (0, 1), "actuator.gain.factor": (0.5, 1)}
    found = situated.margin(
        tracker_study(**NOISY, seeds=3, success={"kind": "final", "tolerance": 9}), ends, "out", points=2
    )
    assert "and actuator gain, 0 pass, 0 fail and 4 are undecided" in answer_of(found)


@pytest.mark.slow
def test_a_report_that_cannot_be_written_does_not_cost_the_answer(cli):
    cli("run", "line", "-o", "out", "--no-report")
    Path("out/report.html").mkdir()
    ran = cli("run", "line", "-o", "out", "--json")
    assert (ran.code, len(ran.json["arms"]), "There is no report" in ran.err) == (0, 9, True)
