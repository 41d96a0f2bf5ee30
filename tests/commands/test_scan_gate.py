"""`scan --against`. The tracker ends off by the sensor's bias plus the load over the gain, and nothing is random."""

import shutil

import pytest
from forging import ledger_of, write_ledger
from support import tracker_study

import situated

pytestmark = pytest.mark.slow

FAULTS = {
    "offset": {"path": "sensor.bias.offset", "from": 0, "to": -0.4, "expected": -0.02},
    "load": {"path": "actuator.bias.offset", "from": 0, "to": 0.2, "expected": 0.01},
}


def study(gain=0.5, **keys):
    return tracker_study(**{"controller": {"kind": "proportional", "gain": gain}, "horizon": 30, "scan": FAULTS} | keys)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate") / "old"
    situated.scan(study(), folder, only=list(FAULTS))
    return folder


@pytest.fixture(scope="module")
def weaker(old):
    """It has lost 35% of the load's margin. Its old scan is gone."""
    copy = shutil.copytree(old, old.with_name("released"))
    answer = situated.scan(study(0.325), old.with_name("weaker"), against=copy)
    shutil.rmtree(copy)
    return answer


def test_only_the_margin_that_is_lost_is_worse(weaker):
    assert weaker["gate"]["worse"] == ["load"]


def test_the_exit_code_follows_the_gate_and_not_fitness(weaker):
    assert (weaker["verdict"], weaker.exit_code()) == ("pass", 1)


def test_the_first_sentence_names_both_scans(weaker):
    sentence = weaker.headline()[0].words
    assert sentence.endswith("weaker is worse than the one in .../released under load.")


def test_a_gate_verifies_without_its_old_scan(weaker):
    assert situated.verify(weaker.folder).exit_code() == 0


def forge_verdict(gate):
    gate.update(verdict="pass", worse=[])
    gate["faults"]["load"].update(verdict="kept", grounds="passes")


def forge_margin(gate):
    gate["margin"] = 0.01


def forge_repeat(gate):
    gate["service"].update(repeats=True, grounds="repeats")


@pytest.mark.parametrize("forge", [forge_verdict, forge_margin, forge_repeat])
def test_a_forged_gate_does_not_open(weaker, forge):
    shutil.copytree(weaker.folder, "forged")
    lines = ledger_of("forged")
    forge(lines[-1]["answer"]["gate"])
    write_ledger("forged", lines)
    with pytest.raises(situated.InputError, match="does not follow from the episodes in its gate"):
        repr(situated.load("forged"))


def test_an_unchanged_controller_passes_on_the_old_faults_whatever_the_study_lists(old):
    gate = situated.scan(study(scan={}), against=old)["gate"]
    assert {name: fault["grounds"] for name, fault in gate["faults"].items()} == dict.fromkeys(FAULTS, "repeats")


def test_a_wider_margin_allows_the_loss_and_the_report_says_what_is_left_out(old):
    answer = situated.scan(study(0.325), against=old, margin=0.4, only=["load"])
    assert "keeps at least 60% of the margin of load (--only leaves out 1 other)" in answer.headline()[0].words


def test_a_reference_that_collapses_fails(old):
    assert situated.scan(study(0), against=old)["gate"]["verdict"] == "fail"


@pytest.mark.parametrize(
    ("keys", "difference"),
    [
        ({"success": {"kind": "final", "tolerance": 0.2}}, "its success rule"),
        ({"world": {"kind": "tracker", "start": 0.5}}, "its world"),
        ({"horizon": 40}, "its horizon"),
        ({"stack": {"sensor.noise.std": 0.001}}, "its stack"),
    ],
)
def test_a_study_that_differs_in_more_than_its_controller_is_refused(old, keys, difference):
    with pytest.raises(situated.InputError, match=f"in {difference}, and a gate needs"):
        situated.scan(study(**keys), against=old)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_least": 0.9}, "made with --at-least 0.95"),
        ({"confidence": 0.99}, "made with --confidence 0.95"),
        ({"assisted": True}, "made with no --assisted"),
        ({"fail_if": "unfit"}, "takes no --fail-if"),
        ({"only": ["sensor-delay"]}, "sensor-delay"),
        ({"margin": 1}, "margin"),
    ],
)
def test_an_option_that_contradicts_the_old_scan_is_refused(old, options, message):
    with pytest.raises(situated.InputError, match=message):
        situated.scan(study(), against=old, **options)


def test_a_margin_needs_an_old_scan():
    with pytest.raises(situated.InputError, match="Name the old scan too"):
        situated.scan(study(), margin=0.1)


def test_the_old_scan_is_never_overwritten(old):
    with pytest.raises(situated.InputError, match="is the old scan"):
        situated.scan(study(), old, against=old, overwrite=True)


def test_a_gate_is_no_old_scan(weaker):
    with pytest.raises(situated.InputError, match="holds a gate"):
        situated.scan(study(), against=weaker)


def test_a_gate_has_no_margins_to_compare(old, weaker):
    with pytest.raises(situated.InputError, match="holds a gate"):
        situated.compare(old, against=weaker)


def test_a_scan_that_stopped_at_its_reference_is_refused():
    stopped = situated.scan(study(0), "stopped", only=["load"])
    with pytest.raises(situated.InputError, match="stopped at its reference"):
        situated.scan(study(), against=stopped)


def test_a_scan_of_an_earlier_release_is_refused(request):
    with pytest.raises(situated.InputError, match="earlier release"):
        situated.scan(study(), against=request.path.with_name("noisy-scan-0.2"))
