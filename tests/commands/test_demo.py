"""The bundled studies, against published figures and stability theory."""

import math

import pytest

import situated
from situated.commands import demo as demonstration


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demonstration, "_ROBOT", {})  # which is slow, and is tested with the extras
        assert situated.demo(place)["reproduced"]
    return place


def test_the_line_scores_and_lens_rows(folder):
    line = situated.load(folder / "line")
    assert line.arms["autonomous"].to_list() == [12, 12, 0, 0, 6, 6, 5, 4, 0]
    assert line.compare("canonical", "coordinated-mirror").table["equal"].to_list()[:4] == [True, True, True, False]
    assert line.compare("coarse-sensor", "right-only-body").table["equal"].to_list()[:4] == [True, True, False, False]


def test_the_trackers_three_counterexamples(folder):
    prompt, late, tight, pushed = situated.load(folder / "tracker").episodes.to_dicts()
    assert (prompt["outcome"], prompt["steps"]) == ("autonomous", 4)
    assert (late["outcome"], round(late["final_error"], 3)) == ("failure", 5.004)
    assert (tight["outcome"], tight["interventions"], tight["nuisance_alarms"]) == ("assisted", 14, 14)
    assert pushed["explained_alarms"] > 0


def test_a_tighter_threshold_buys_nuisances_and_no_success(folder):
    arms = situated.load(folder / "tracker-thresholds").arms.sort("monitor.threshold", descending=True)
    assert (arms["interventions"].diff()[1:] > 0).all()
    assert (arms["success_rate"].diff()[1:] <= 0).all()
    assert arms["interventions"].to_list() == arms["nuisance_alarms"].to_list()


def test_unstable_delays_arrive_but_never_settle(folder):
    arrive, settle = (situated.load(folder / f"tracker-{rule}") for rule in ("arrive", "settle"))
    unstable = [delay for delay in range(6) if 2 * math.sin(math.pi / (4 * delay + 2)) < 0.55]
    assert unstable == [3, 4, 5]
    assert arrive.arms["autonomous"][4] == 1495
    assert "1495 of 1495 on sensor.delay.steps=4" in arrive.warnings[0]
    assert settle.arms["autonomous"].gather(unstable).sum() == 0


@pytest.mark.slow
def test_the_demo_says_so_when_a_figure_is_not_reproduced(cli, monkeypatch, tmp_path):
    for path in demonstration.BUNDLED.glob("*.*"):
        text = path.read_text().replace("gain = 0.55", "gain = 0.3").replace("seeds = 2000", "seeds = 2")
        (tmp_path / path.name).write_text(text)
    monkeypatch.setattr(demonstration, "BUNDLED", tmp_path)
    monkeypatch.setattr(demonstration, "_ROBOT", {})
    ran = cli("demo")
    assert ran.code == 1
    assert "DO NOT AGREE" in ran.out
    assert max(map(len, ran.out.splitlines())) <= 80
