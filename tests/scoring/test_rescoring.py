import itertools

import pytest
from support import cartpole, mentions, play, tracker

import situated

RULES = [
    {"kind": "final", "tolerance": 0.1},
    {"kind": "final", "tolerance": 0.3},
    {"kind": "arrive", "tolerance": 0.05},
    {"kind": "arrive", "tolerance": 0.2},
    {"kind": "settle", "tolerance": 0.15, "steps": 3},
    {"kind": "settle", "tolerance": 0.25, "steps": 5},
    {"kind": "python", "entry": lambda steps: steps["next_state"].list.first().min() > -0.1},
]
ARMS = {
    "late": {"sensor.delay.steps": 2},
    "helped": {"monitor.threshold": 0.62},
    "alone": {"monitor.threshold": 0.3, "monitor.initial": 1, "operator.kind": "none"},
}
KEYS = {"stack": {"sensor.noise.std": 0.1}, "arms": ARMS, "seeds": 25, "horizon": 12}


@pytest.mark.parametrize("record", ["steps", "episodes"])
@pytest.mark.slow
def test_an_outcome_under_another_rule_is_that_of_a_run_under_it_or_else_unscored(record):
    runs = [tracker(success=rule, record=record, **KEYS) for rule in RULES]
    # A run records the same under either final rule. A wide rule says less of a narrow one than the other way round.
    for old, new in itertools.product((0, 2, 3, 5, 6), range(len(RULES))):
        again = situated.score(runs[old], {"success": RULES[new]})
        ours, theirs = again.episodes["outcome"], runs[new].episodes["outcome"]
        is_open = ours == "unscored"
        sure = ~is_open & ((ours != "aborted") | (record == "steps"))  # without steps, an abort cannot be undone
        assert ours.filter(sure).equals(theirs.filter(sure)), (old, new)
        assert again.episodes.filter(is_open)["undecided"].null_count() == 0
        was_stopped = RULES[old]["kind"] == "arrive"
        if (record == "steps" and not was_stopped) or (old == new != 6) or (new < 2 and not was_stopped):
            assert not is_open.any(), (old, new)
        if old in (0, 2) and new in (1, 3, 5, 6):  # one rule of each kind
            assert situated.verify(again)["problems"] == [], (old, new)


@pytest.mark.slow
def test_facts_that_one_scoring_inferred_do_not_mislead_the_next():
    runs = [tracker(success=rule, record="episodes", **KEYS) for rule in RULES[:6]]
    for path in [(0, 4, 5), (4, 5, 4), (5, 4, 5), (0, 2, 2), (0, 3, 2), (2, 4, 2)]:
        result = runs[path[0]]
        for rule in path[1:]:
            result = situated.score(result, {"success": RULES[rule]})
        sure = ~result.episodes["outcome"].is_in(["unscored", "aborted"])
        assert result.episodes["outcome"].filter(sure).equals(runs[path[-1]].episodes["outcome"].filter(sure)), path


@pytest.mark.slow
def test_an_arrival_says_nothing_about_staying(cli):
    cli("run", "tracker-arrive", "--set", "seeds=20", "-o", "out")
    ran = cli("score", "out", "--set", "success={kind='final', tolerance=0.05}", "-o", "again", "--json")
    assert (ran.code, ran.json["arms"][0]["unscored"]) == (4, 20)
    assert "stopped on arrival" in ran.err
    assert "first scored" in ran.json["conditions"]["rescored"]
    assert cli("score", "out", "-o", "out").code == cli("score", "out", "-o", "again").code == 2
    assert (
        cli("score", "out", "--set", "seeds=3").code
        == cli("run", "tracker-arrive", "--set", "seeds=20", "-o", "again").code
        == 2
    )


@pytest.mark.slow
def test_other_channels_returns_and_requirements_can_be_asked_afterwards():
    rule = {"kind": "final", "tolerance": 0.02, "channels": ["x"], "target": 0}
    study = {"success": rule, "require": {"arm": "reference", "success_at_least": 0.99}}
    first = cartpole(seeds=20, horizon=30, record="episodes")
    again = situated.score(first, study)
    assert again.episodes["final_error"].equals(cartpole(seeds=20, horizon=30, success=rule).episodes["final_error"])
    assert again.requirements[0]["verdict"] == "fail"
    assert situated.score(again, {"success": {"kind": "return", "at_least": 30}}).arms["autonomous"].item() == 20


def test_a_flag_that_was_not_recorded_is_unscored():
    first = play(lambda seed, t: (0.0, False, False, {"a": t == 0, "b": True}), success={"kind": "info", "key": "a"})
    assert situated.score(first, set={"success.when": "any"}).arms["autonomous"].item() == 4
    other = situated.score(first, set={"success.key": "b"})
    assert other.arms["unscored"].item() == 4
    assert mentions(other, "could not be scored")


def test_scoring_again_gives_the_warnings_of_a_run_under_the_new_rule():
    def run(folder, **keys):
        study = situated.Study(world="Pendulum-v1", controller=lambda reading: 0.0, seeds=5, horizon=5, **keys)
        return situated.run(study, folder)

    studies = [
        {"success": {"kind": "return", "at_least": 0}, "require": []},
        {"success": {"kind": "final", "target": 0}, "require": [{"arm": "reference", "success_at_least": 0.9}]},
    ]
    runs = [run(f"run-{number}", **keys) for number, keys in enumerate(studies)]
    assert [len(each.warnings) for each in runs] == [0, 1]
    for source, keys, expected in zip(runs, studies[::-1], runs[::-1], strict=True):
        assert sorted(situated.score(source.folder, keys).warnings) == sorted(expected.warnings)
