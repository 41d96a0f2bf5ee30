"""What the terminal and the page say first, in a reader's words."""

import html
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import cartpole, kill_with_children, tracker, tracker_study

import situated
from situated.reporting.changes import Changes
from situated.reporting.phrases import _TEMPLATES
from situated.stages import SLOTS

TRIALS = """\
trial,tick,x,takeover
a,0,1.0,no\na,1,0.0,no
b,0,1.0,no\nb,1,0.5,no\nb,4,0.0,no
c,0,1.0,no\nc,1,0.4,\nc,2,0.0,no
d,0,1.0,yes\nd,1,0.0,no
"""


def flat(words):
    return " ".join(str(words).split())


def text_of(page, section=None):
    body = Path(page).read_text().partition("<main>")[2].partition("</main>")[0]
    body = body.partition(f'id="{section}">')[2].partition("</section>")[0] if section else body
    body = re.sub("</?code>", "`", body)  # as the terminal marks a command
    return flat(html.unescape(re.sub("<.*?>", " ", re.sub("</?(wbr|b|span|a).*?>", "", body.replace("<aside", "<x")))))


@pytest.mark.parametrize(
    ("part", "keys", "words"),
    [
        ("sensor.delay", {"steps": 3}, "60 ms of sensor delay"),
        ("sensor.delay", {"steps": 75}, "1.5 s of sensor delay"),
        ("actuator.delay", {"ms": 15, "fill": 0}, "15 ms of actuator delay"),
        (
            "sensor.link",
            {"kind": "delay", "steps": 1, "jitter": [0, 2]},
            "20 ms of sensor delay plus jitter of up to 40 ms",
        ),
        ("sensor.dropout", {"rate": 0.1, "burst": 3}, "10% of readings lost in bursts of 3 steps"),
        ("sensor.noise", {"std": 0.2, "channels": ["base_ang_vel"]}, "sensor noise of 0.2 rad/s on base_ang_vel"),
        ("sensor.bias", {"offset": 1, "channels": [2], "start": 5}, "a sensor bias of 1 on channel 2 from 100 ms"),
        ("sensor.noise", {"std": 1, "channels": "theta"}, "sensor noise of 1 on theta"),
        ("sensor.noise", {"std": 1, "channels": 0}, "sensor noise of 1 on channel 0"),
        ("sensor.delay", {"ms": 0, "jitter": {"values": [40, 0], "weights": [1, 3]}}, "sensor jitter of up to 40 ms"),
        ("environment.push", {"size": 0.1, "every": 10, "start": 5}, "a jolt of 0.1 every 200 ms from 100 ms"),
        ("actuator.gain", {"factor": [1, 2]}, "an actuator gain of [1, 2]"),
        ("body.set", {"payload": 3, "gravity": 3.7}, "a payload of 3 kg plus gravity set to 3.7"),
        ("body.scale", {"mass": 1.5}, "1.5 times the mass"),
        (
            "environment.push",
            {"force": [0, -20, 0], "start": 100, "stop": 105},
            "a push of -20 N along y at 2 s for 100 ms",
        ),
        ("world.kwargs", {"g": 2}, "g set to 2"),
        ("monitor", {"threshold": 0.02, "initial": 1}, "an alarm threshold of 0.02"),
        ("sensor.noise", None, "no sensor noise"),
    ],
)
def test_a_change_is_told_in_physical_units(part, keys, words):
    edits = {f"{part}.{key}": value for key, value in keys.items()} if keys else {part: False}
    assert (
        Changes(dt=0.02, units={"base_ang_vel": "rad/s"}).describe_edits(edits, {part: keys} if keys else {}) == words
    )


def test_steps_are_not_given_in_seconds_where_an_arm_may_change_their_length():
    arms = {"own": {"world.kwargs.sutton_barto_reward": True, "sensor.delay.steps": 9}}
    result = cartpole(arms=arms, seeds=1, horizon=200)
    assert "9 steps of sensor delay" in flat(result)
    assert " s)" not in result.failures["why"][0]


def test_every_kind_of_stage_has_words():
    assert {kind for kinds in SLOTS.values() for kind in kinds} - set(_TEMPLATES) == {"set", "scale"}


def test_a_sweep_is_told_where_it_begins_to_fail_with_the_true_count():
    result = cartpole(stack={"sensor.noise.std": 0.05}, sweep={"sensor.delay.steps": [2, 4, 9]}, seeds=20, horizon=70)
    failed = result.episodes.filter(arm="sensor.delay.steps=4", outcome="failure").height
    assert 0 < failed < 20
    assert f"With 80 ms of sensor delay, {failed} of 20 episodes failed. With 180 ms of" in flat(result)
    assert "Nothing went wrong with 40 ms of sensor delay." in flat(result)


@pytest.mark.parametrize(
    ("arms", "verdict"),
    [
        ([], "No requirement was set"),
        (["reference"], "PASS: the requirement is met."),
        (["reference", "late"], "FAIL: 1 of the 2 requirements is not met."),
    ],
)
def test_the_verdict_comes_first(arms, verdict):
    require = [{"arm": arm, "success_at_least": 0.9} for arm in arms]
    assert str(tracker(arms={"late": {"sensor.delay.steps": 4}}, require=require)).split("\n\n")[1].startswith(verdict)


LATE = {"arms": {"late": {"sensor.delay.steps": 4, "actuator.gain.factor": 1.5}}}
ANSWERS = {
    "run": lambda: tracker("out", **LATE),
    "margin": lambda: situated.margin(tracker_study(), {"sensor.delay.steps": (0, 4)}, "out"),
    "blame": lambda: situated.blame(tracker_study(**LATE), "late", "out"),
    "scan": lambda: situated.scan(tracker_study(), "out", only=["sensor-delay"]),
    "calibration": lambda: situated.calibrate("cartpole-monitor", 0.1, "out", set={"seeds": 10, "horizon": 110}),
    "comparison": lambda: tracker(**LATE).compare("reference", "late"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ANSWERS)
def test_the_terminal_and_the_page_open_with_the_same_sentences(kind):
    answer = ANSWERS[kind]()
    page, opening = situated.report(answer, "page.html"), flat(str(answer).partition("\n\n")[2])[:200]
    assert text_of(page, "the-answer").startswith(f"The answer {opening}")
    assert re.search(r"With .*(sensor delay|jolt|drift)", text_of(page, "the-answer"))
    assert 'class="verdict' in page.read_text().partition('id="the-answer">')[2].partition("</p>")[0]
    for word, meaning in {"arm": "An arm is", "stack": "A stack is", "lens": "A lens is", "twin": "twin is"}.items():
        assert meaning in text_of(page) or not re.search(rf" {word}(e?s)?[ ,]", text_of(page))


@pytest.mark.slow
def test_each_side_of_a_comparison_is_told_by_its_own_run():
    def run(dt, steps):
        world = {"kind": "plant", "dt": dt, "num": [1], "den": [1, 1], "target": 1}
        arms, rule = {"late": {"sensor.delay.steps": steps}}, {"kind": "final", "tolerance": 0.6}
        controller = {"kind": "proportional", "gain": 1}
        return situated.run(situated.Study(world=world, controller=controller, success=rule, horizon=50, arms=arms))

    for other, words in ((run(0.05, 2), "100 ms"), (run(0.1, 3), "300 ms")):
        said = flat(run(0.1, 2).compare("late", against=other))
        assert f'With {words} of sensor delay ("late"), ' in said
        assert 'with 200 ms of sensor delay ("late").' in said


def test_a_margin_that_fails_at_its_start_says_so_first():
    answer = situated.margin(tracker_study(), {"sensor.delay.steps": (4, 6)})
    assert "It fails where the search began, with 4 steps of sensor delay." in flat(answer)[:200]


def test_a_blame_opens_with_the_fewest_changes_that_fail():
    assert "With only 4 steps of sensor delay, it already misses" in flat(ANSWERS["blame"]())[:200]


def test_a_long_grid_name_keeps_its_words_on_a_page():
    grid = {"sensor.delay.steps": [1], "actuator.deadband.width": [0.001], "sensor.quantise.size": [0.001]}
    assert (
        "1 step of sensor delay plus"
        in tracker(grid=grid)._repr_html_().partition("<table>")[2].partition("</table>")[0]
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["margin", "blame", "scan", "calibration"])
def test_a_folder_shows_its_answer(kind, cli):
    answer, shown = ANSWERS[kind](), cli("show", "out")
    assert flat(answer)[:300] in flat(shown.out)
    assert shown.code == 0
    assert set(answer.figures) <= set(situated.load("out").figures)
    assert answer.figures
    assert {"arms", "answer", "command"} <= cli("show", "out", "--json").json.keys()


@pytest.mark.slow
def test_a_monitors_threshold_response_and_rescues_are_told():
    result = situated.run("cartpole-monitor", set={"seeds": 10})
    said, arms = text_of(situated.report(result, "page.html"), "the-answer"), result.arms
    assert "passes 13.7" in said
    assert "takes over to the end of the episode, starting 60 ms later" in said
    unwatched = situated.run("cartpole-monitor", set={"seeds": 10, "monitor": False, "twins": False}).arms
    assert f"Without the monitor, {unwatched.filter(arm='shoved')['autonomous'].item()} succeeded." in said
    assert f"rescued {arms['rescued'].sum()}, was not needed in {arms['needless'].sum()}, made " in said


def test_a_page_gives_the_last_observation_and_command_of_a_failure():
    result = situated.run("tracker")
    (observed,), (command,) = result.failures.select("last_observed", "last_command").row(0)
    assert f"observed {observed:.4g}. Its last command was {command:.4g}." in text_of(
        situated.report(result, "page.html")
    )


def test_a_logs_page_names_the_gap_the_blank_and_the_assisted_success(write):
    keys = {"episode": "trial", "step": "tick", "state": ["x"], "target": [0], "intervened": "takeover"}
    result = situated.score(write("t.csv", TRIALS), {"log": keys, "success": {"kind": "final"}})
    said = text_of(situated.report(result, "page.html"), "the-answer")
    assert "1 succeeded with an intervention and 2 could not be scored" in said
    assert '"b" lacks steps 2 to 3' in said
    assert '"c" has a blank in takeover' in said
    assert "Record every step" in said


@pytest.mark.slow
def test_a_page_for_one_controller(cli):
    cli("run", "tracker-gains", "--set", "seeds=5", "-o", "out", "--no-report")
    assert cli("report", "out", "--controller", "low-gain").code == 0
    said = text_of("out/report.html", "outcomes")
    assert "low-gain" in said
    assert "high-gain" not in said
    assert situated.verify("out")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "margin --vary sensor.delay.steps --from 0 --to 2"])
def test_a_killed_commands_page_says_how_to_finish_it(command, cli, write):
    write(
        "slow.py",
        """
        import os, time
        def act(reading):
            while os.path.exists("hold") and os.path.isdir("out/episodes") and os.listdir("out/episodes"):
                time.sleep(0.05)
            return -0.5 * reading
        """,
    )
    study = 'lanes = 16\nworld.kind = "tracker"\nsuccess.kind = "final"\nstack.sensor.noise.std = 0.01\n'
    write("s.toml", study + 'controller = { kind = "python", entry = "slow.py:act" }\narms.late.sensor.delay.steps = 1')
    name, *options = command.split()
    options += ["--set", "seeds=90", "--set", "success.tolerance=0.1", "-o", "out", "--overwrite"]
    hold, ledger = write("hold", ""), Path("out/ledger.jsonl")
    process = subprocess.Popen([sys.executable, "-m", "situated", name, "s.toml", *options])
    while process.poll() is None and not (ledger.exists() and '"holds"' in ledger.read_text()):
        time.sleep(0.05)
    kill_with_children(process)
    hold.unlink()
    partial = situated.load("out")
    said = text_of(page := situated.report(partial), "the-answer")
    assert said.startswith("The answer PROVISIONAL")
    assert ("No requirement was set" in said) == (name == "run")
    assert all("PROVISIONAL" in str(figure.layout.annotations) for figure in partial.figures.values())
    instruction = shlex.split(html.unescape(re.search("<pre>situated (.*?)</pre>", page.read_text())[1]))
    assert cli(*instruction).code == 0
    assert "--overwrite" not in instruction
    assert "PROVISIONAL" not in text_of(page)
    assert situated.verify("out")
    assert set(situated.load("out").arms["autonomous"].head(2)) == {90}


@pytest.mark.slow
def test_a_folder_is_not_run_as_something_else(cli):
    ANSWERS["margin"]()
    assert "belongs to `situated margin`" in flat(cli("run", "out").err)
    tracker("plain")
    assert [cli("run", "line", "-o", "line", "--set", "name=x").code for _ in range(2)] == [0, 0]
    assert (cli("run", "plain", "--set", "seeds=3").code, cli("run", "plain").code) == (2, 0)
