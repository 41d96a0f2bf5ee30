"""Arms with different stages share batches when a study stops early. No record may show it."""

import pytest
from support import balance_all, batched, plant_study, stored_facts

import situated

LINKS = {
    "late": {"sensor.delay.steps": 2},
    "jittery": {"sensor.delay.jitter": [0, 2], "actuator.delay": {"steps": 1, "fill": "first"}},
    "lossy": {"sensor.dropout.rate": 0.3, "sensor.noise.std": 0.01},
    "sudden": {"sensor.bias": {"offset": 0.02, "start": {"uniform": [3, 9]}, "duration": 4}},
    "slow": {"sensor.lag.keep": 0.5, "sensor.quantise.size": 0.01, "sensor.rate.every": 2},
}
POLE = {"heavy": {"body.scale.masspole": 3}, "long": {"body.set.length": 0.7, "environment.scale.gravity": 1.1}}
CART = {"controller": batched(balance_all), "success": "survive", "horizon": 30, "arms": LINKS | POLE}
SPRING = {"parameters": {"m": 1, "k": 4}, "num": [4], "den": ["m", 1.5, "k"]}


def assert_unmixed(study):
    mixed, apart = (situated.run(study, set={"seeds": 3, "stop_early": stops}) for stops in (True, False))
    assert len(list(mixed.folder.glob("episodes/*"))) < len(list(apart.folder.glob("episodes/*"))) / 2
    assert stored_facts(mixed).equals(stored_facts(apart))
    assert mixed.steps().equals(apart.steps())


@pytest.mark.parametrize("compiled", [True, False])
def test_a_cart_pole(compiled):
    assert_unmixed(situated.Study(world={"kind": "gymnasium", "id": "CartPole-v1", "compiled": compiled}, **CART))


@pytest.mark.slow
def test_a_plant():
    arms = {
        "heavy": {"body.scale.m": 2},
        "stiff": {"body.set": {"k": 5, "start": 7}},
        "early": {"actuator.delay.ms": 20},
        "later": {"actuator.delay.ms": 70, "actuator.backlash.width": 0.1},
    }
    assert_unmixed(plant_study(SPRING, horizon=30, arms=LINKS | arms))
