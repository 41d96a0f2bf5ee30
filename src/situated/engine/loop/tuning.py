"""Changing a world's physical parameters while a batch runs, as `set` and `scale` stages ask."""

from collections.abc import Sequence

import numpy as np

from situated.core.arrays import Floats, Ints, State
from situated.core.lanes import Lanes
from situated.engine.loop.stage import StageRunner
from situated.stages.base import WorldStage
from situated.worlds.abilities import Tunable
from situated.worlds.base import Simulator

_TALLY_ROWS = 4
_BEFORE, _BEFORE_COUNT, _AFTER, _AFTER_COUNT = range(_TALLY_ROWS)
"""The rows of a parameter's tally: its value before and after the change, each with 1 if there is such a value."""


class ParameterTuner:
    """Gives the world each lane's parameters, and notes the values that the world then holds.

    Args:
        simulator: The world.
        names: The parameters that any stage changes.
        world_stages: Each stage that acts on the world, with its runner. Those that tune nothing are ignored.
        lanes: The batch's lanes.
    """

    def __init__(
        self,
        simulator: Simulator,
        names: Sequence[str],
        world_stages: Sequence[tuple[WorldStage, StageRunner]],
        lanes: Lanes,
    ) -> None:
        self._simulator = simulator
        self._names = names
        self._lanes = lanes
        self._stages = [(stage, runner) for stage, runner in world_stages if stage.tunes(runner.site)]
        self._state = lanes.track({"tallies": np.zeros((len(names), _TALLY_ROWS, len(lanes)))})

    def steps_with_changes(self) -> set[int]:
        """Find the steps on which `retune` is due: step 0, and each on which a stage's window opens or closes."""
        steps = set()
        for _, runner in self._stages:
            steps.add(0)
            steps.update(np.unique(runner.state["window"]).tolist())
        return steps

    def retune(self, world: State) -> None:
        """Set the parameters to their initial values, as changed by the stages that act on this step."""
        simulator = self._simulator
        assert isinstance(simulator, Tunable)
        names = self._names
        lanes = self._lanes
        tallies = self._state["tallies"]
        if lanes.step == 0:
            tallies[:, _BEFORE] = simulator.current(world, names, lanes)
            tallies[:, _BEFORE_COUNT] = 1

        physics = dict(zip(names, tallies[:, _BEFORE].copy(), strict=True))
        is_changed = np.zeros((len(names), len(lanes)), np.bool_)
        for stage, runner in self._stages:
            acting = runner.acting()
            stage.tune(runner.state, physics, acting, runner.site)
            rows = [names.index(name) for name in stage.tunes(runner.site)]
            is_changed[rows] |= acting
        simulator.tune(world, physics, lanes)

        tallies[:, _AFTER] = np.where(is_changed, simulator.current(world, names, lanes), tallies[:, _AFTER])
        tallies[:, _AFTER_COUNT] = np.maximum(tallies[:, _AFTER_COUNT], is_changed)

    def tallies(self, ended: Ints) -> Floats:
        """Give the tallies of the lanes that have ended, of shape (4 * parameters, ended lanes)."""
        return self._state["tallies"][..., ended].reshape(-1, len(ended))
