import control
import numpy as np
import pytest
from support import channel, tracker

import situated

PLANT = control.tf([2], [1, 3, 2])


@pytest.mark.parametrize("system", [PLANT, control.ss(PLANT), control.c2d(PLANT, 0.1)])
def test_a_system_gives_python_controls_own_step_response(system):
    world = {"kind": "linear", "system": system, "dt": 0.1, "start": 0, "target": 1}
    tracker("out", world=world, horizon=40, record="episodes")
    loop = control.feedback(0.55 * control.c2d(PLANT, 0.1))
    expected = control.step_response(loop, np.arange(40) * 0.1).outputs
    assert np.add(channel(situated.load("out").steps(), "observed"), 1) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("system", "words"),
    [
        (control.tf([1, 0], [1, 1]), "D is not zero"),
        (control.c2d(PLANT, 0.2), "own dt"),
        (control.tf([1, 0], [1]), "proper"),
    ],
)
def test_a_system_that_does_not_fit_is_refused(system, words):
    with pytest.raises(situated.InputError, match=words):
        tracker(world={"kind": "linear", "system": system, "dt": 0.1, "start": 0}, horizon=1)
