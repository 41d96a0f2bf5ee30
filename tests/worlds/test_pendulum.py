import pytest
from polars.testing import assert_frame_equal
from support import clock, stored_facts


@pytest.mark.slow
@pytest.mark.parametrize("kwargs", [{}, {"g": 3.7}])
def test_the_port_equals_gymnasium_to_the_last_bit(kwargs):
    arms = {
        "heavy": {"body.scale": {"m": 1.7, "l": 0.63, "max_torque": 0.77}, "environment.set": {"g": 12, "start": 50}},
        "spun": {"environment.push": {"start": 9, "size": [-20.0, 30.0]}, "body.set.max_speed": 5.5},
        "alone": {"monitor.threshold": 0.9, "operator.kind": "none"},
    }
    keys = {"controller": {"kind": "linear", "gains": [0.3, 6, 1.1]}, "stack": {"sensor.noise.std": 0.1}, "arms": arms}
    keys |= {"seeds": 25, "horizon": None, "record": "steps", "success": {"kind": "return", "at_least": -900}}
    port, own = (
        clock(world={"kind": "gymnasium", "id": "Pendulum-v1", "kwargs": kwargs, "compiled": compiled}, **keys)
        for compiled in (True, False)
    )
    assert ["compiled port" in each.to_dict()["conditions"]["world"] for each in (port, own)] == [True, False]
    assert_frame_equal(port.steps(), own.steps(), check_exact=True)
    assert_frame_equal(stored_facts(port), stored_facts(own), check_exact=True)
    assert port.steps()["applied"].list.get(0).abs().max() > 2  # the world's own clipping was exercised
