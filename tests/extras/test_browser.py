"""The report in real headless Chromium."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from rigs import servo_log
from robots import arm as robot_arm
from robots import quadruped
from support import pixel_study, plant, plant_study, tracker, tracker_study

import situated

ODD = "</script><b>x"
ODDER = "$a$ %{y} &amp; <!--"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "these tests need chromium on the path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser):
    """Opens a report. The test fails if the page logs an error or asks for anything but itself."""
    context, faults = browser.new_context(offline=True), []

    def open_page(file, width=1400):
        page, address = context.new_page(), Path(file).absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda asked: asked.url.startswith((address, "blob:", "data:")) or faults.append(asked.url))
        page.goto(address)
        page.wait_for_function("() => [...document.querySelectorAll('figure:not([hidden]) .plot')].every(p => p.data)")
        return page

    yield open_page
    context.close()
    assert faults == []


def drawn(page, name, column=0):
    traces = page.locator("#viewer .plot").nth(column).evaluate("plot => plot.data")
    return next(trace for trace in traces if trace.get("name") == name)


def choose(page, arm):
    options = page.locator("#viewer [name=arm] option").all_text_contents()
    page.select_option("#viewer [name=arm]", index=[option.partition(" (")[0] for option in options].index(arm))


def listed(page):
    return page.locator("#viewer ul").first.inner_text()


def figure(page, title):
    return page.locator("figure", has=page.locator("figcaption", has_text=title))


def test_the_numbers_are_those_of_show(opened, cli):
    cli("run", "tracker-thresholds", "--set", "seeds=300", "-o", "out")
    arms, page = cli("show", "out", "--json").json["arms"], opened("out/report.html")
    header, *rows = (
        row.locator("td, th").all_inner_texts() for row in page.locator("#outcomes table").first.locator("tr").all()
    )
    assert len(rows) == len(arms)
    assert len({arm["autonomous"] for arm in arms}) > 2
    for row, arm in zip((dict(zip(header, row, strict=True)) for row in rows), arms, strict=True):
        counts = ("autonomous", "assisted", "failure", "episodes")
        assert [row["arm"].partition("\n")[0], *(int(row[key]) for key in counts)] == [
            arm["arm"],
            *(arm[key] for key in counts),
        ]
        for column, rate, interval in [
            ("autonomous rate", "autonomous_rate", "autonomous_interval"),
            ("with assisted", "success_rate", "interval"),
        ]:
            shown = [float(each) / 100 for each in re.findall(r"[\d.]+", row[column])]
            assert shown == pytest.approx([arm[rate], *arm[interval]], abs=0.001)
    bars = figure(page, "outcomes").locator(".plot").evaluate("plot => plot.data")
    for bar in bars[:-1]:
        assert bar["x"] == [arm[bar["name"]] / 300 for arm in arms]
    curve = figure(page, "Success along").locator(".plot").evaluate("plot => plot.data[0]")
    points = dict(zip(curve["x"], zip(curve["y"], curve["error_y"]["array"], strict=True), strict=True))
    for arm in arms[1:]:
        rate, above = points[arm["changes"]["monitor.threshold"]]
        assert (rate, rate + above) == pytest.approx((arm["autonomous_rate"], arm["autonomous_interval"][1]))


def test_the_viewer_and_its_slider_draw_the_recorded_steps(opened):
    result = tracker(stack={"sensor.noise.std": 0.05}, sweep={"sensor.delay.steps": [1, 2, 3]}, seeds=5)
    page, seen = opened(situated.report(result, "page.html")), set()

    def assert_shows(arm):
        heading = page.locator("#viewer figcaption span").first.inner_text()
        assert heading.startswith(f"{arm}, seed ")
        seed = int(heading.rpartition(" ")[2])
        for column, name in enumerate(dict.fromkeys([arm, "reference"])):
            steps = result.steps(name, seed)
            states = [steps["state"][0][0], *steps["next_state"].list.first()]
            assert drawn(page, "true state", column)["y"] == pytest.approx(states, rel=1e-6)
            for signal in ("measured", "observed", "command", "applied"):
                assert drawn(page, signal, column)["y"] == pytest.approx(steps[signal].list.first().to_list(), rel=1e-6)
        seen.add(
            tuple(
                page.locator("#viewer .plot")
                .first.locator(".js-line")
                .evaluate_all("l => l.map(p => p.getAttribute('d'))")
            )
        )
        return seed

    choose(page, "sensor.delay.steps=3")
    worst = result.episodes.filter(arm="sensor.delay.steps=3").sort("final_error")["seed"][-1]
    assert assert_shows("sensor.delay.steps=3") == worst
    page.select_option("#viewer [name=episode]", index=2)
    seed = assert_shows("sensor.delay.steps=3")
    for arm in ("sensor.delay.steps=2", "sensor.delay.steps=1", "reference"):
        page.locator("#viewer [type=range]").press("ArrowLeft")
        assert assert_shows(arm) == seed != worst
    assert len(seen) == 5


def test_alarms_interventions_and_the_push_are_marked_at_their_steps(opened):
    result = situated.run("tracker")
    page, steps = opened(situated.report(result, "page.html")), result.steps("pushed")
    choose(page, "pushed")
    for name, flag in {"alarm": "alarm", "intervention": "intervened"}.items():
        flagged = steps.filter(flag)["step"].to_list()
        assert drawn(page, name)["x"] == [step for step in flagged if step - 1 not in flagged] != []
    assert drawn(page, "disturbance")["x"] == [3]
    assert "Step 3: It was disturbed by a jolt of 2." in listed(page)
    choose(page, "three-steps-late")
    assert drawn(page, "failure")["x"] == [40]
    assert "Step 40: The episode failed." in listed(page)


def test_a_change_of_target_is_marked_when_the_controller_gets_it(opened):
    page = opened(situated.report(plant({"target": {"times": [0, 0.5], "values": [1, 3]}}, seeds=1), "page.html"))
    assert "(0.5 s): The target changed to 3." in listed(page)


def test_no_line_crosses_a_gap_in_a_log(opened, write):
    write("t.csv", "tick,x,help\n0,1,no\n1,0.5,\n4,0,no\n")
    keys = {"step": "tick", "state": ["x"], "target": [0], "intervened": "help"}
    page = opened(situated.report(situated.score("t.csv", {"log": keys, "success": {"kind": "final"}}), "page.html"))
    assert (drawn(page, "true state")["x"], drawn(page, "true state")["y"]) == ([0, 1, None, 4], [1, 0.5, None, 0])
    assert "Steps 1 to 4: The log lacks 2 rows" in listed(page)
    assert "whether anyone intervened" in listed(page)
    assert "rows are missing" in page.locator("#viewer figure p").first.inner_text()


def test_frames_are_shown_as_rendered_and_as_observed(opened):
    page = opened(
        situated.report(situated.run(pixel_study(arms={"dim": {"sensor.brightness.factor": 0.2}})), "page.html")
    )
    choose(page, "dim")
    script = "canvas => canvas.getContext('2d').getImageData(0, 0, 1, 1).data[0]"
    assert [row.locator("canvas").first.evaluate(script) for row in page.locator(".film > div").all()] == [255, 51]


def test_names_appear_as_typed_and_a_figure_saves_as_svg(opened):
    arms = {ODD: {"sensor.delay.steps": 3}, ODDER: {"sensor.delay.steps": 4}}
    page = opened(situated.report(tracker(name=ODD, arms=arms), "page.html"))
    assert page.title() == page.inner_text("h1") == ODD
    for place in ("#outcomes td", "#outcomes .annotation-text", "#viewer option"):
        assert all(any(text.startswith(arm) for text in page.locator(place).all_text_contents()) for arm in arms)
    assert page.locator("b", has_text=re.compile("^x")).count() == 0
    with page.expect_download() as download:
        figure(page, "outcomes").locator("button").click()
    saved = list(ElementTree.parse(download.value.path()).getroot().itertext())
    assert set(arms) <= set(saved)
    assert f"{ODD}: Each arm's outcomes" in saved
    assert "share that succeeded without help" in " ".join(saved)
    assert "An episode succeeds if" in " ".join(saved)


def test_a_partial_runs_figures_are_marked_on_the_page_and_when_saved(opened):
    tracker("out")
    ledger = Path("out/ledger.jsonl")
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:-1]))
    page = opened(situated.report("out"), width=400)
    assert page.locator(".annotation-text", has_text="PROVISIONAL").count() == page.locator(".plot:visible").count() > 0
    assert page.evaluate("() => document.documentElement.scrollWidth") == 400
    with page.expect_download() as download:
        figure(page, "outcomes").locator("button").click()
    assert "PROVISIONAL: this run stopped" in Path(download.value.path()).read_text()


@pytest.mark.parametrize(
    ("command", "section", "words"),
    [
        ("run line", "setups-that-behave-alike", "coordinated-mirror"),
        ("run tracker-gains", "rankings", "low-gain"),
        ("run cartpole-monitor --set seeds=10", "alarms", "rescued"),
        (
            "margin tracker-settle --set seeds=60 --vary sensor.delay.steps --from 0 --to 3",
            "the-answer",
            "failure is at 2",
        ),
        ("blame line --arm coordinated-mirror", "blame", "cancel"),
        ("calibrate cartpole-monitor --set seeds=19 --set horizon=200 --false-alarms 0.1", "the-monitor", "threshold"),
    ],
)
def test_each_commands_page_draws_and_fits_a_phone(command, section, words, opened, cli):
    assert cli(*command.split(), "-o", "out").code == 0
    page = opened("out/report.html", width=400)
    assert words in page.inner_text(f"#{section}")
    assert page.locator(".main-svg").count()
    assert page.evaluate("() => document.documentElement.scrollWidth") == 400


def test_the_pages_of_a_transfer_and_of_its_prediction_draw_and_fit_a_phone(opened, cli):
    smaller = ["--set", "sample.count=150", "--set", "transfer={probes=[[-4,2]]}"]
    assert cli("transfer", "nine-cells", *smaller, "-o", "out").code == 0
    prediction = situated.predict("out", situated.run("nine-cells", set={"sample.count": 2, "sample.seed": 5}))
    situated.report(prediction, "page.html")
    for file, words in {"out/report.html": "H1", "page.html": "of further episodes are expected to"}.items():
        page = opened(file, width=400)
        assert words in page.inner_text("#the-answer")
        assert page.locator(".main-svg").count()
        assert page.evaluate("() => document.documentElement.scrollWidth") == 400


def identified():
    margin = situated.margin(plant_study(), {"actuator.delay.ms": (0, 100)}, "out")
    return situated.identify(servo_log(0), {"log": {"time": "t", "command": "u", "state": "y"}}, against=margin)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda: situated.run("line").compare("canonical", fail_if="worse"), "FAIL: the second is worse."),
        (identified, "actuator delay on y"),
    ],
)
def test_an_answer_without_evidence_has_a_page(answer, words, opened):
    page = opened(situated.report(answer(), "page.html"), width=400)
    assert words in page.inner_text("#the-answer")
    assert page.locator(".main-svg").count()
    assert page.evaluate("() => document.documentElement.scrollWidth") == 400


def test_an_angles_band_lies_on_the_turn_where_it_ends_and_a_long_seed_is_exact(opened):
    rule = {"kind": "final", "channels": ["theta"], "angles": ["theta"], "target": 0, "tolerance": 4}
    spun = {"world": "Pendulum-v1", "controller": lambda reading: [2], "stack": {"body.set.g": 0}, "horizon": 60}
    page = opened(situated.report(tracker(**spun, success=rule, seeds=[2**63 - 3]), "page.html"))
    angle, upper = (drawn(page, name)["y"][-1] for name in ("true state", "tolerance"))
    assert angle > 10
    assert 0 <= upper - angle <= 8
    assert page.locator("#viewer figcaption span").first.inner_text() == f"reference, seed {2**63 - 3}"


def test_a_robot_is_played_beside_its_reference_with_the_push_and_the_fall(opened):
    shove = {"environment.push": {"force": [0, 400, 0], "start": 10, "duration": 5}}
    result = quadruped(folder="out", horizon=80, arms={"shoved": shove})
    situated.report(result)
    page, steps = opened("out/report.html", width=390), result.episodes["steps"][1]
    choose(page, "shoved")
    own, reference = page.locator("canvas.robot").all()

    def picture(canvas):
        return canvas.evaluate("canvas => canvas.toDataURL()")

    assert own.get_attribute("aria-label") == f"The robot: fell at {0.02 * steps:.2f} s"
    assert picture(own) != picture(reference)
    assert page.evaluate("document.body.scrollWidth") <= 390
    page.locator("input[name=time]").fill("12")
    assert "pushed" in own.get_attribute("aria-label")
    assert "pushed" not in reference.get_attribute("aria-label")
    page.locator("input[name=time]").fill("8")
    assert picture(own) == picture(reference)
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("() => document.querySelector('canvas.robot').ariaLabel.includes('fell')")


def test_the_viewer_places_each_body_where_mujoco_does(opened, write):
    model = write(
        "chain.xml",
        """<mujoco><default><geom size="0.1"/></default><worldbody>
        <body pos="0 0 2" euler="10 20 30"><freejoint/><geom/>
          <body pos="0.3 0 0" euler="0 40 0"><joint name="a" pos="0.1 0.1 0" axis="1 1 0" ref="20"/>
            <joint name="b" type="slide" axis="0 1 1" ref="0.2"/><geom/>
            <body pos="0 0.3 0.1"><joint type="ball" pos="0 -0.1 0"/><geom/></body>
        </body></body></worldbody></mujoco>""",
    )
    result = robot_arm({"model": "chain.xml"}, controller=lambda reading: [0, 0], seeds=1)
    page, model = opened(situated.report(result, "page.html")), mujoco.MjModel.from_xml_path(str(model))
    skeleton = json.loads((result.folder / "manifest.json").read_text())["world"]["skeleton"]
    data = mujoco.MjData(model)
    data.qpos[:] = np.random.default_rng(0).normal(size=model.nq)
    mujoco.mj_kinematics(model, data)
    script = "([skeleton, qpos]) => kinematics.placeBodies(skeleton, new Float32Array(qpos)).map(body => body.pos)"
    assert np.array(page.evaluate(script, [skeleton, data.qpos.tolist()])) == pytest.approx(data.xpos, abs=1e-3)


def test_a_scans_first_failure_opens_its_episode(opened):
    found = situated.scan(tracker_study(), "out", only=["sensor-delay", "actuator-delay"])
    page = opened(situated.report(found), width=390)
    for name in found["weakest"]:
        page.locator("tr", has_text=name).first.get_by_role("link").click()
        assert f"{name}={found['faults'][name]['first_fail']}" in page.locator("#viewer figcaption").first.inner_text()


def test_a_scans_tables_fit_a_phone(opened):
    answer = situated.scan(tracker_study(horizon=20), "out", only=["actuator-delay", "sensor-bias-low"])
    page = opened(situated.report(answer), width=400)
    margins = page.locator("#the-margins .scrolls").first
    assert "first failure" in " ".join(margins.inner_text().split())
    assert margins.evaluate("table => table.scrollWidth - table.clientWidth") == 0
