"""A stored scan whose answer has been changed is refused, even if its ledger has been sealed again."""

import shutil
from copy import deepcopy
from pathlib import Path

import pytest
from forging import ledger_of, write_ledger
from known_scans import BIAS, GAIN, NOISY, scan_once

import situated
from situated.commands.stored import open_stored_answer

MALFORMED = "does not describe these episodes"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The bias fails the service. The gain fails at its start, and has no expected level."""
    faults = {
        "bias": BIAS | {"expected": 2},
        "harmless": {"path": "actuator.noise.std", "from": 0, "to": 0.001, "expected": 0.001},
        "gain": {"path": GAIN["path"], "from": 3, "to": 5},
    }
    return scan_once(tmp_path_factory, faults, NOISY)["folder"]


@pytest.fixture(scope="module")
def result(folder):
    return situated.load(folder)


def open_forged(folder, forge):
    lines = ledger_of(shutil.copytree(folder, "out"))
    forge(lines[-1]["answer"])
    write_ledger("out", lines)
    return str(situated.load("out"))


def bias(answer):
    return answer["faults"]["bias"]


def shown(line, aim):
    return [attempt for attempt in line["confirmation"][aim] if attempt["verdict"] == aim][-1]


def cause(answer):
    return answer["service"]["causes"][0]


def retest(answer, level=None, **keys):
    """Give the last pass another test."""
    attempt = shown(bias(answer), "pass")
    attempt["level"] = level or attempt["level"]
    attempt["test"] = {"kind": "sequential", "figure": 0.95, "level": attempt["level"]} | keys


def call_the_failure_a_pass(answer):
    fault = bias(answer)
    fault["confirmation"]["pass"] = [shown(fault, "fail") | {"verdict": "pass"}]
    fault.update(last_pass=fault["first_fail"], headroom=fault["first_fail"] / 2)


def call_the_pass_a_failure(answer):
    fault = answer["faults"]["harmless"]
    fault["confirmation"]["fail"] = [shown(fault, "pass") | {"verdict": "fail"}]


def spend_the_level_first(answer):
    """The attempt that is added is sound by itself."""
    bias(answer)["confirmation"]["pass"].insert(0, shown(bias(answer), "fail"))


def look_at_the_seeds_of_the_pass(answer):
    """The look is true to its episodes, and would have helped to choose the level."""
    attempt = shown(bias(answer), "pass")
    bias(answer)["looks"].append({key: attempt[key] for key in ("value", "seeds", "rate", "on")})


def count_each_episode_twice(answer):
    attempt = shown(bias(answer), "fail")
    attempt.update(on=2 * attempt["on"], seeds=2 * attempt["seeds"])


def leave_out_a_seed_of_the_service(answer):
    ((first, stop),) = answer["service"]["on"]
    answer["service"]["on"] = [[first, first + 5], [first + 6, stop]]


def call_the_service_a_pass(answer):
    answer["verdict"] = answer["service"]["verdict"] = "pass"


def blame_the_harmless_fault(answer):
    cause(answer)["fault"] = "harmless"


def hide_what_is_not_drawn(answer):
    answer["service"]["without"] = []


def double(table, key):
    table[key] *= 2


FORGERIES = {
    "a verdict": (lambda answer: answer.update(verdict="pass"), "verdict"),
    "more confidence": (lambda answer: answer.update(confidence=0.999), "level"),
    "a loss for a standard": (lambda answer: answer.update(standard="loss"), "standard"),
    "the reference's rate": (lambda answer: answer["baseline"].update(value=0.99), "baseline"),
    "the service's verdict": (call_the_service_a_pass, "service"),
    "its successes": (lambda answer: double(answer["service"], "successes"), "service"),
    "its falls": (lambda answer: answer["service"].update(terminated=3), "service"),
    "its interval": (lambda answer: answer["service"].update(interval=[0.5, 0.51]), "service"),
    "its figure": (lambda answer: answer["service"]["test"].update(figure=0.99), "service"),
    "its level": (lambda answer: answer["service"]["test"].update(level=0.5), "service"),
    "its ranges": (lambda answer: double(answer["service"]["ranges"][0], "high"), "service"),
    "what it does not draw": (hide_what_is_not_drawn, "service"),
    "its seeds": (leave_out_a_seed_of_the_service, MALFORMED),
    "a cause": (blame_the_harmless_fault, f"causes|{MALFORMED}"),
    "what a cause rescued": (lambda answer: cause(answer).update(rescued=30), "causes"),
    "a cause's level": (lambda answer: cause(answer).update(level=0.5), "causes"),
    "a cause that is surer": (lambda answer: cause(answer).update(level=1e-99), "causes"),
    "the budget's share": (lambda answer: answer["budget"].update(share=1), "budget"),
    "its changes": (lambda answer: answer["budget"].update(changes=answer["service"]["changes"]), "budget"),
    "its first failure": (lambda answer: answer["budget"].update(first_fail=3.9), "budget"),
    "a last pass": (lambda answer: bias(answer).update(last_pass=1.5, headroom=0.75), "faults"),
    "a pass at a start that fails": (lambda answer: answer["faults"]["gain"].update(last_pass=3), "faults"),
    "a first failure": (lambda answer: bias(answer).update(first_fail=3.9), "faults"),
    "the expected level's verdict": (lambda answer: bias(answer).update(at_expected="pass"), "faults"),
    "a way of failing": (lambda answer: bias(answer).update(fails_by="terminated"), "faults"),
    "a failure called a pass": (call_the_failure_a_pass, "faults"),
    "a pass called a failure": (call_the_pass_a_failure, "faults"),
    "a run that is too short": (lambda answer: retest(answer, kind="zero-failure", seeds=2), "faults"),
    "stages that are too short": (lambda answer: retest(answer, kind="staged", stages=[2, 30]), "faults"),
    "a lower figure": (lambda answer: retest(answer, figure=0.5), "faults"),
    "a test that it does not pass": (lambda answer: retest(answer, level=1e-30), "faults"),
    "more chance of error than there is": (lambda answer: retest(answer, level=0.5), "faults"),
    "a level that was spent": (spend_the_level_first, "faults"),
    "seeds that were seen": (look_at_the_seeds_of_the_pass, "faults"),
    "episodes that count twice": (count_each_episode_twice, MALFORMED),
    "an unknown test": (lambda answer: retest(answer, kind="lenient"), MALFORMED),
    "an attempt without a test": (lambda answer: shown(bias(answer), "pass").pop("test"), MALFORMED),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_refused_for_what_it_changed(name, result, monkeypatch):
    forge, words = FORGERIES[name]
    command, answer = deepcopy(result._evidence.stored_answer)
    forge(answer)
    monkeypatch.setattr(type(result._evidence), "stored_answer", (command, answer))
    with pytest.raises(situated.InputError, match=rf"stored answer .*({words})"):
        open_stored_answer(result._evidence, result._summary)


def test_a_forgery_is_refused_although_its_ledger_is_sealed_again(folder):
    with pytest.raises(situated.InputError, match="the stored answer does not"):
        open_forged(folder, call_the_service_a_pass)


def test_an_answer_that_is_only_sealed_again_opens(folder):
    assert open_forged(folder, lambda answer: None)


def test_a_forged_last_pass_is_refused_in_a_scan_of_release_0_2():
    def forge(answer):
        fault = next(fault for fault in answer["faults"].values() if fault["first_fail"] is not None)
        fault["confirmation"]["pass"] = [shown(fault, "fail") | {"verdict": "pass"}]

    with pytest.raises(situated.InputError, match="the stored answer does not"):
        open_forged(Path(__file__).with_name("noisy-scan-0.2"), forge)
