"""Which faults a scan has, on what scale, and what it says of those that it leaves out."""

import random

import gymnasium
import numpy as np
import pytest
from support import plant_study, stored_facts, tracker_study

import situated
from situated.analysis.margin_comparison import ScannedFault, ScannedMargins, compare_margins, list_unlike_scales
from situated.commands.arguments import resolve_study
from situated.commands.scan.choosing import choose_faults
from situated.engine.plan.plan import planning

LATE = {"path": "sensor.delay.steps", "from": 0, "to": 8, "expected": 1}
ANYTHING = {"kind": "return", "at_least": -1e9}


def choose(study, *only):
    with planning(resolve_study(study, None)) as plan:
        return choose_faults(plan, only)


def fault_of(study, name):
    return choose(study, name).lines[name].fault


# Noise and bias


class Cart:
    """A unit mass, whose position is read in any unit and from any zero. A third sensor shows only `constant`."""

    commands, dt, horizon = 1, 0.1, 40

    def __init__(self, unit=1, zero=0, start=1.0, constant=None, spread=0):
        self._unit, self._zero, self._start, self._constant, self._spread = unit, zero, start, constant, spread

    def start(self, batch):
        positions = np.full(batch.size, self._start)
        if self._spread:
            positions = positions + self._spread * batch.normal()
        return np.column_stack([positions, np.zeros(batch.size)])

    def read(self, state, batch):
        reading = state * [self._unit, 1] + [self._zero, 0]
        if self._constant is None:
            return reading
        return np.column_stack([reading, np.full(batch.size, self._constant)])

    def step(self, state, applied, batch):
        speed = state[:, 1] + self.dt * (applied[:, 0] - 1)  # A steady load takes a command of 1 to hold.
        return np.column_stack([state[:, 0] + self.dt * speed, speed])


def hold(readings, unit=1, zero=0, third=0):
    command = 1 - 4 * (readings[:, :1] - zero) / unit - 4 * readings[:, 1:2]
    return command + third * readings[:, -1:]


def cart(unit=1, zero=0, third=0, world=(), **keys):
    units = {"unit": unit, "zero": zero}
    return situated.Study(
        world={"kind": "python", "entry": Cart, "kwargs": units | dict(world)},
        controller={"kind": "python", "entry": hold, "batched": True, "kwargs": units | {"third": third}},
        success={"kind": "final", "tolerance": 0.1, "target": [0, 0]},
        **keys,
    )


def test_each_channel_is_scaled_by_its_range():
    states = [(1.0, 0.0)]
    for _ in range(Cart.horizon - 1):
        position, speed = states[-1]
        speed += Cart.dt * (-4 * position - 4 * speed)
        states.append((position + Cart.dt * speed, speed))
    assert fault_of(cart(), "sensor-noise").others["scale"] == pytest.approx(np.ptp(states, axis=0), rel=1e-3)


@pytest.mark.parametrize("start", [1.0, 1e-9])
def test_a_change_of_unit_and_zero_leaves_a_fault_doing_the_same(start):
    final_states = []
    for units in ({}, {"unit": 39.37, "zero": 273.15}):
        fault = fault_of(cart(**units, world={"start": start}), "sensor-bias-high")
        biased = situated.run(cart(**units, world={"start": start}, stack=fault.changes(fault.expected)))
        final_states.append(stored_facts(biased)["final_state"][0].to_list())
    assert final_states[0][0] < -1e-5  # even a cart that starts at rest is moved
    assert final_states[1] == pytest.approx(final_states[0], rel=2e-3)


def test_a_single_channel_keeps_its_own_unit():
    fault = fault_of(
        plant_study({"num": [2], "den": [1, 0], "target": 50.0}, controller={"kind": "pid", "kp": 1}), "sensor-noise"
    )
    assert fault.others == {"kind": "noise"}
    assert fault.expected == pytest.approx(0.5, rel=1e-3)


def test_a_scale_does_not_depend_on_the_order_of_tasks():
    tasks = {"small": {"target": 0.0}, "large": {"target": 50.0}}
    studies = [
        plant_study(tasks=order, success={"kind": "final", "tolerance": 5})
        for order in (tasks, dict(reversed(tasks.items())))
    ]
    assert fault_of(studies[0], "sensor-noise") == fault_of(studies[1], "sensor-noise")


def test_a_scale_does_not_depend_on_the_seeds_of_the_study():
    studies = [cart(world={"spread": 0.5}, seeds={"start": first, "count": 60}) for first in (0, 1000)]
    assert fault_of(studies[0], "sensor-noise") == fault_of(studies[1], "sensor-noise")


def test_a_channel_that_is_read_and_never_moves_withholds_a_pass():
    chosen = choose(cart(third=1, world={"constant": 0.0}), "sensor-noise")
    assert chosen.unexamined == ["sensor-still-channels"]
    assert "channels [2]" in chosen.untried["sensor-still-channels"]


@pytest.mark.parametrize(
    "keys",
    [
        {"third": 0},
        {"third": 1, "scan": {"sensor-still-channels": False}},
        {"third": 1, "scan": {"sensor-noise": {"with": {"scale": [1, 1, 0.1]}}}},
    ],
)
def test_a_still_channel_is_no_obstacle_if_it_is_unread_or_dropped_or_given_a_scale(keys):
    assert choose(cart(world={"constant": 0.0}, **keys), "sensor-noise").unexamined == []


def test_the_studys_own_levels_stay_in_the_readings_units_on_both_sides_of_a_bias():
    study = cart(unit=100, scan={"sensor-bias-high": {"expected": 0.3}})
    chosen = choose(study, "sensor-bias-low", "sensor-bias-high")
    high = chosen.lines["sensor-bias-high"]
    low = chosen.lines["sensor-bias-low"]
    assert high.changes(0.3) == {"sensor.added-bias.kind": "bias", "sensor.added-bias.offset": 0.3}
    assert high.reason is None
    assert low.fault.others == high.fault.others
    assert low.fault.expected is None
    assert "sensor-bias-low has no expected level" in chosen.warnings[0]


def test_the_studys_own_channels_get_their_own_scale():
    fault = fault_of(cart(unit=100, scan={"sensor-noise": {"with": {"channels": [0]}}}), "sensor-noise")
    assert fault.expected == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(("kind", "key"), [("noise", "std"), ("bias", "offset")])
def test_a_scale_multiplies_each_channel(kind, key):
    stacks = [{key: 0.5, "scale": [0.25, 0.5]}, {key: [0.125, 0.25]}]
    results = [situated.run(cart(seeds=2, stack={f"sensor.{kind}": stage})) for stage in stacks]
    scaled, written_out = (stored_facts(result)["final_state"].to_list() for result in results)
    assert scaled == written_out


def test_a_scale_of_nothing_is_refused():
    with pytest.raises(situated.InputError, match="scale is zero on every channel"):
        situated.run(cart(stack={"sensor.noise": {"std": 1, "scale": 0}}))


class Reach(gymnasium.Env):
    """A point that is to follow its goal, beside a large number, a switch and its last action."""

    action_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)
    observation_space = gymnasium.spaces.Dict(
        dict.fromkeys(("at", "desired_goal", "far", "last"), action_space) | {"near": gymnasium.spaces.Discrete(2)}
    )

    def _read(self, last):
        numbers = {"at": self._x, "desired_goal": 1.0, "far": 1e5 * self._x**2, "last": last}
        return {key: np.array([value]) for key, value in numbers.items()} | {"near": int(self._x > 0.9)}

    def reset(self, *, seed=None, options=None):
        self._x = 0.0
        return self._read(0.0), {}

    def step(self, action):
        self._x += action[0]
        return self._read(action[0]), 0.0, False, False, {}


def test_numbers_get_noise_and_symbols_are_misread_but_a_goal_and_a_last_action_are_spared():
    study = situated.Study(
        world={"kind": "gymnasium", "entry": Reach},
        controller=lambda reading: 0.5 * (reading["desired_goal"] - reading["at"]),
        success=ANYTHING,
        horizon=20,
    )
    lines = choose(study, "sensor-noise", "misreading").lines
    assert lines["sensor-noise"].fault.others["channels"] == [0, 2]
    assert lines["misreading"].fault.others["channels"] == ["near"]


def scanned(path, scale, last_pass, first_fail):
    edges = {"last_pass": last_pass, "first_fail": first_fail, "has_effect": True, "rates": {}}
    fault = ScannedFault(path=path, others={"scale": scale}, unit="", start=0, end=2, step=None, **edges)
    return ScannedMargins("pass", {"fault": fault})


@pytest.mark.parametrize(
    ("path", "scale", "last_pass", "verdict"),
    [
        ("sensor.added-bias.offset", [2, 20], 0.05, "equivalent"),
        ("sensor.added-bias.offset", [0.5, 5], 0.1, "worse"),
        ("sensor.added-noise.std", [0.5, 8], 0.1, "worse"),
        ("sensor.added-noise.std", [0.5, 20], 0.1, "undecided"),
    ],
)
def test_two_scans_on_different_scales_are_compared_by_what_they_added(path, scale, last_pass, verdict):
    old = scanned(path, [1, 10], 0.1, 0.101)
    new = scanned(path, scale, last_pass, 1.01 * last_pass)
    assert compare_margins(old, new, 0.2)["fault"].verdict == verdict


def test_biases_whose_scales_are_out_of_proportion_are_not_compared():
    old, new = (scanned("sensor.added-bias.offset", scale, 0.1, 0.101) for scale in ([1, 10], [1, 20]))
    assert not compare_margins(old, new, 0.2)["fault"].is_compared
    assert list_unlike_scales(old, new) == ["fault"]


# Parameters


class Sled(gymnasium.Env):
    """A point with a parameter of each kind that a scan must tell apart."""

    observation_space = action_space = gymnasium.spaces.Box(-50.0, 50.0, (1,), np.float64)

    def __init__(self):
        self.drag, self.late_wind, self.rare_wind, self.force_limit, self.speed_limit = 2.0, 0.1, 0.1, 15.0, 1e6
        self.fence, self.bonus, self.late_bonus, self.screen_width = 1.0, 1.0, 5.0, 600.0
        self.tilt, self.max_steps, self.repeats, self.clock = 0.0, 100, 1, 1.0
        self.radius = 2.0
        self._area = self.radius**2

    def reset(self, *, seed=None, options=None):
        self.state, self.clock, self._is_windy = np.array([0.95]), 1.0, seed % 20 == 17
        return self.state.copy(), {}

    def step(self, action):
        self.clock += 1
        force = np.minimum(np.maximum(action, -self.force_limit), self.force_limit) + self.tilt
        force = force + self.late_wind * (self.clock > 33) + self.rare_wind * self._is_windy
        for _ in range(self.repeats):
            self.state = self.state + 0.2 * np.minimum(force / self.drag, self.speed_limit) / self._area
        reward = self.bonus + self.late_bonus * (self.clock > 33)
        return self.state.copy(), reward, bool(abs(self.state[0]) > self.fence), self.clock > self.max_steps, {}


def sled(controller=lambda reading: -2 * reading, **keys):
    world = {"kind": "gymnasium", "entry": Sled}
    return situated.Study(world=world, controller=controller, success=ANYTHING, horizon=35, **keys)


@pytest.fixture(scope="module")
def sled_faults():
    return choose(sled({"kind": "proportional", "gain": 2}))


def test_just_the_parameters_that_change_the_true_states_are_scanned(sled_faults):
    paths = {line.fault.path for line in sled_faults.lines.values() if line.fault.part == "body.scale"}
    assert paths == {f"body.scale.{name}" for name in ("drag", "late_wind", "rare_wind", "force_limit")}


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ("fence", "no true state"),
        ("bonus", "no true state"),
        ("late_bonus", "no true state"),
        ("speed_limit", "changed nothing"),
        ("screen_width", "no step of the world depends on it"),
        ("tilt", "is zero"),
        ("max_steps", "a count"),
        ("repeats", "a count"),
        ("clock", "changes during an episode"),
        ("radius", "world.kwargs"),
    ],
)
def test_every_other_parameter_is_listed_with_its_reason(parameter, words, sled_faults):
    assert words in sled_faults.untried[f"{parameter}-high"]


def test_only_a_parameter_that_may_matter_withholds_a_pass(sled_faults):
    assert sled_faults.unexamined == ["radius-low", "radius-high"]


@pytest.mark.parametrize(("parameter", "words"), [("nrow", "a count"), ("lastaction", "changes during an episode")])
def test_the_size_and_the_state_of_a_grid_are_no_parameters(parameter, words):
    lake = situated.Study(world="FrozenLake-v1", controller=lambda cell: 1, success=ANYTHING, horizon=5)
    assert words in choose(lake).untried[f"{parameter}-high"]


def test_an_unrepeatable_controller_is_taken_out_of_the_loop_to_find_what_is_physical():
    generator = random.SystemRandom()
    study = sled(lambda reading: generator.gauss(0, 0.01) - 2 * reading)
    assert list(choose(study, "drag-low").lines) == ["drag-low"]


def test_a_parameter_that_the_stack_sets_is_not_taken_for_zero():
    assert list(choose(sled(stack={"environment.set.tilt": 0.1}), "tilt-high").lines) == ["tilt-high"]


def test_asking_for_a_fault_that_is_left_out_gives_its_reason():
    with pytest.raises(situated.InputError, match="tilt-low, which is not scanned: it is zero"):
        choose(sled(), "tilt-low")


class Cached(Sled):
    _inverse = None

    def step(self, action):
        if self._inverse is None:
            self._inverse = 1 / self.drag
        self.state = self.state + action * self._inverse
        return self.state.copy(), 0.0, False, False, {}


def test_an_attribute_that_is_cached_on_the_first_step_is_still_refused():
    study = situated.Study(world=Cached, controller=lambda reading: -reading, success=ANYTHING, horizon=3)
    with pytest.raises(situated.InputError, match="had no effect on a trial episode"):
        situated.run(study, set={"body.scale.drag": 2})


def test_every_parameter_of_a_plant_is_scanned_and_none_hides_another_fault():
    names = [*"abcdefgh", "gain", "pole"]
    world = {"parameters": dict.fromkeys([*names, "spare"], 1), "num": ["+".join(names[:-1])], "den": [1, "pole"]}
    chosen = choose(plant_study(world, controller={"kind": "pid", "kp": 0.1}, horizon=10))
    assert {f"{name}-high" for name in names} <= chosen.lines.keys()
    assert chosen.lines["loop-gain-high"].fault.path == "actuator.loop-gain.factor"
    assert list(chosen.untried) == ["spare-low", "spare-high"]


# What is left out, and the study's own stack


@pytest.mark.parametrize(
    ("study", "some"),
    [
        ("line", {"misreading", "sensor-delay"}),
        pytest.param("cartpole", {"actuator-delay", "masspole-high", "sensor-noise"}, marks=pytest.mark.slow),
        ("servo", {"gain-low", "J-high"}),
    ],
)
def test_each_world_gets_faults_that_suit_it(study, some):
    chosen = choose(study)
    assert some <= chosen.lines.keys()
    assert chosen.unexamined == []


def test_the_built_in_faults_are_listed_without_a_trial_if_only_ones_own_are_asked_for():
    calls = []
    chosen = choose(sled(lambda reading: calls.append(reading) or -reading, scan={"late": LATE}), "late")
    assert {"actuator-delay", "sensor-noise", "gain-high", "drag-low"} <= chosen.untried.keys()
    assert set(chosen.untried.values()) == {"--only does not name it"}
    assert calls == []


def test_a_fault_that_the_study_drops_is_listed():
    assert choose(tracker_study(scan={"jitter": False})).untried == {"jitter": "the study drops it"}


def test_only_a_built_in_expected_level_has_a_reason():
    scan = {"late": LATE, "dropout": {"expected": 0.1}, "gain-high": {"to": 5}}
    lines = choose(tracker_study(scan=scan), *scan).lines
    assert {name for name, line in lines.items() if line.reason} == {"gain-high"}


DRAWN = {"uniform": [1, 2]}


@pytest.mark.parametrize(
    ("stack", "name", "path", "first"),
    [
        ({"sensor.delay.steps": 2}, "sensor-delay", "sensor.delay.ms", 100),
        ({"sensor.delay.steps": DRAWN}, "sensor-delay", "sensor.added-delay.ms", 0),
        ({"sensor.delay": {"steps": 2, "stop": 20}}, "sensor-delay", "sensor.added-delay.ms", 0),
        ({"sensor.delay": {"steps": 2, "jitter": [0, 1]}}, "sensor-delay", "sensor.added-delay.ms", 0),
        ({"body.scale.k": 1.5}, "k-low", "body.scale.k", 1.5),
        ({"body.scale.k": DRAWN}, "k-low", "body.added-scale.k", 1),
        ({"body.scale": {"k": 1.5, "start": 9}}, "k-low", "body.added-scale.k", 1),
        ({"actuator.loop-gain": {"kind": "gain", "factor": DRAWN}}, "gain-low", "actuator.added-loop-gain.factor", 1),
        ({"sensor.added-bias": {"kind": "bias", "offset": 0.01}}, "sensor-bias-low", "sensor.added-bias-2.offset", 0),
    ],
)
def test_a_fault_starts_from_the_stack_or_is_added_to_it(stack, name, path, first):
    fault = fault_of(plant_study({"parameters": {"k": 4}, "num": ["k"], "den": [1, 1.5, 4]}, stack=stack), name)
    assert (fault.path, fault.first) == (path, first)


def test_a_range_stops_short_of_what_the_world_refuses():
    world = {"parameters": {"k": 4}, "num": ["sqrt(20 - k)"], "den": [1, 1.5, 4]}
    assert 1.2 < fault_of(plant_study(world), "k-high").last < 5


@pytest.mark.parametrize(
    ("scan", "only", "words"),
    [
        ({}, ["actuator-dealy"], "actuator-delay"),
        ({"mine": {"to": 3}}, [], "needs path, from and to"),
        ({"mine": LATE | {"expected": -1}}, [], "expected must lie"),
        ({"mine": LATE | {"unit": "s"}}, [], "unit only labels"),
        ({"mine": {"path": "sensor.noise.std", "from": 0, "to": -1}}, ["mine"], "-1 cannot be run"),
        ({"dropout": {"expected": 2}}, ["dropout"], "scan.dropout: expected: 2 cannot be run"),
        ({"dropout": False}, ["dropout"], "the study drops it"),
        ({"sensor-noise": {"with": 3}}, ["sensor-noise"], "must be a table"),
        ({"sensor-noise": {"with": {"channels": [0.5]}}}, ["sensor-noise"], "channels must be a list"),
    ],
)
def test_a_bad_fault_is_refused(scan, only, words):
    with pytest.raises(situated.InputError, match=words):
        choose(tracker_study(scan=scan), *only)
