"""When the HTML report is written, and its figures as objects. tests/extras opens it in a browser."""

from pathlib import Path

import pytest
from support import tracker, tracker_study

import situated

NOISY = {"stack": {"sensor.noise.std": 0.05}}


def test_a_report_never_outlives_its_records(cli):
    assert cli("run", "tracker-settle", "--set", "seeds=5", "-o", "out").code == 0
    assert "5 of 5 episodes" in Path("out/report.html").read_text() and situated.verify("out")
    assert cli("run", "tracker-settle", "--set", "seeds=7", "-o", "out", "--no-report").code == 0
    assert not Path("out/report.html").exists()
    assert cli("report", "out", "--json").json == {"report": "out/report.html"}
    assert "7 of 7 episodes" in Path("out/report.html").read_text()


def test_a_report_is_not_written_over_the_records(cli):
    before = (tracker("out").folder / "manifest.json").read_bytes()
    assert cli("report", "out", "-o", "out/manifest.json").code == 2
    assert Path("out/manifest.json").read_bytes() == before


def test_a_page_of_many_arms_says_what_it_left_out():
    result = tracker(sweep={"actuator.gain.factor": [each / 100 for each in range(400)]})
    with pytest.raises(situated.InputError, match="Name a file"):
        situated.report(result)
    page = situated.report(result, "page.html").read_text()
    assert "has 200 of the 401 arms" in page and "of the 401 episodes" in page and len(page) < 15e6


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


def test_a_notebook_gets_tables_with_names_as_text_and_figures():
    study = tracker_study(arms={"<b>late": {"sensor.delay.steps": 3, "actuator.gain.factor": 1.5}})
    for answer in (situated.run(study), situated.blame(study, "<b>late")):
        shown = answer._repr_html_()
        assert "<table" in shown and "&lt;b&gt;late" in shown and "<b>late" not in shown
        assert all(figure.data for figure in answer.figures.values()) and answer.figures
