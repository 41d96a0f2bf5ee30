"""A TorchScript module, called with one reading at a time, since torch's last bits depend on the batch."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from situated.controllers.base import Plant, Policy, WrongInputSize
from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.text import brief

_COPIES_BYTES = 256 * 2**20


@contextmanager
def _plainly() -> Iterator[None]:
    """On one thread, and without the optimiser that changes a module's arithmetic after its first few calls."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad(), torch.jit.optimized_execution(False):
            yield
    finally:
        torch.set_num_threads(threads)


def _cause(error: Exception) -> str:
    """TorchScript's errors begin with a traceback."""
    return brief(str(error).strip().rpartition("\n")[2], 200)


class TorchscriptPolicy(Policy):
    runs_user_code = True

    def __init__(self, world: Plant, path: Path, output: int | None, *, clips: bool) -> None:
        self._world, self._output, self._clips = world, output, clips
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that TorchScript is deprecated is no news to someone who has one
                self._module = torch.jit.load(str(path), map_location="cpu").eval()
        except Exception as error:
            raise InputError(
                f"{path.name} is not TorchScript ({brief(str(error))}). A training checkpoint holds only weights: "
                "export the policy with torch.jit.script, or to ONNX."
            ) from None
        self.most_lanes = min(256, max(1, _COPIES_BYTES // path.stat().st_size))
        self._dtype = next((weights.dtype for weights in self._module.parameters()), torch.float32)
        try:
            with _plainly():
                answer = self._ask(self._fresh(), np.clip(0.0, world.reading.low, world.reading.high))
        except InputError:
            raise
        except Exception as error:
            raise WrongInputSize(
                f"{path.name} fails on a trial input of {world.reading.width} numbers "
                f"({_cause(error).replace('. ', ', ')}). Check that it was trained on this world."
            ) from None
        if answer.size != world.command.width:
            raise InputError(
                f"{path.name} gives {answer.size} number(s), and the command is {world.command.width}. Check that it "
                "was trained on this world."
            )

    def _fresh(self) -> Any:
        module = deepcopy(self._module)
        for name in ("reset", "reset_memory"):
            if hasattr(module, name):
                with suppress(RuntimeError):  # one that takes arguments is for a training batch
                    getattr(module, name)()
        return module

    def _ask(self, module: Any, observed: Floats) -> Floats:
        inputs = (
            torch.tensor(observed[span].reshape(1, *(leaf.shape or (1,))), dtype=self._dtype)
            for _, leaf, span in self._world.reading.parts
        )
        answer = module(*inputs)
        if isinstance(answer, tuple | list):
            if self._output is None or self._output >= len(answer):
                raise InputError(f"it has {len(answer)} outputs. Say which is the action, as in output = 0.")
            answer = answer[self._output]
        return np.asarray(answer.numpy(), np.float64).ravel()

    def start(self, lanes: Lanes) -> State:
        modules = np.empty(len(lanes), object)
        with _plainly():
            for lane in range(len(lanes)):
                modules[lane] = self._fresh()
        return {"modules": modules}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        command = self._world.command
        actions = np.full((command.width, len(lanes)), np.nan)
        with _plainly():
            for lane in np.flatnonzero(lanes.live).tolist():
                try:
                    actions[:, lane] = self._ask(state["modules"][lane], observed[:, lane])
                except Exception as error:
                    lanes.fail(lane, f"the model raised {_cause(error)}")
        return np.clip(actions, command.low[:, None], command.high[:, None]) if self._clips else actions
