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
from situated.controllers.instances import COPIES_BYTES, MOST_INSTANCES
from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.text import truncate

_RESET_METHODS = ("reset", "reset_memory")
"""What exporters call the method that clears a module's state."""


@contextmanager
def _repeatable_torch() -> Iterator[None]:
    """Run on one thread, and without the optimiser that changes a module's arithmetic after its first few calls."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad(), torch.jit.optimized_execution(False):
            yield
    finally:
        torch.set_num_threads(threads)


def _last_line(error: Exception) -> str:
    """Give the cause of one of TorchScript's errors, which begin with a traceback."""
    return truncate(str(error).strip().rpartition("\n")[2], 200)


def _load_module(path: Path) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That TorchScript is deprecated is no news to someone who has one.
            return torch.jit.load(str(path), map_location="cpu").eval()
    except Exception as error:
        raise InputError(
            f"{path.name} is not TorchScript ({truncate(str(error))}). A training checkpoint holds only weights: "
            "export the policy with torch.jit.script, or to ONNX."
        ) from None


class TorchscriptPolicy(Policy):
    """A copy of the module for each episode, with whatever state it keeps inside."""

    runs_user_code = True

    def __init__(self, world: Plant, path: Path, output: int | None, *, clips: bool) -> None:
        self._world = world
        self._output = output
        self._clips = clips
        self._module = _load_module(path)
        self.most_lanes = min(MOST_INSTANCES, max(1, COPIES_BYTES // path.stat().st_size))
        self._dtype = next((weights.dtype for weights in self._module.parameters()), torch.float32)
        self._try_once(path.name)

    def _try_once(self, file_name: str) -> None:
        """Refuse a module that fails on a trial reading, or whose answer is not of the command's size."""
        world = self._world
        try:
            with _repeatable_torch():
                answer = self._ask(self._fresh_copy(), world.trial_reading)
        except InputError:
            raise
        except Exception as error:
            cause = _last_line(error).replace(". ", ", ")  # It stands within a sentence.
            raise WrongInputSize(
                mismatch=f"{file_name} fails on a trial input of {world.reading.width} numbers ({cause})",
                remedy="Check that it was trained on this world.",
            ) from None
        if answer.size != world.command.width:
            raise InputError(
                f"{file_name} gives {answer.size} number(s), and the command is {world.command.width}. Check that it "
                "was trained on this world."
            )

    def _fresh_copy(self) -> Any:
        module = deepcopy(self._module)
        for name in _RESET_METHODS:
            if hasattr(module, name):
                with suppress(RuntimeError):  # One that takes arguments is for a training batch.
                    getattr(module, name)()
        return module

    def _ask(self, module: Any, observed: Floats) -> Floats:
        """Give a module's action for one reading. Each array of the reading is an argument, as a batch of one."""
        inputs = []
        for _, leaf, span in self._world.reading.parts:
            shape = leaf.shape if leaf.shape else (1,)
            inputs.append(torch.tensor(observed[span].reshape(1, *shape), dtype=self._dtype))
        answer = module(*inputs)
        if isinstance(answer, tuple | list):
            if self._output is None or self._output >= len(answer):
                raise InputError(f"it has {len(answer)} outputs. Say which is the action, as in output = 0.")
            answer = answer[self._output]
        return np.asarray(answer.numpy(), np.float64).ravel()

    def start(self, lanes: Lanes) -> State:
        modules = np.empty(len(lanes), object)
        with _repeatable_torch():
            for lane in range(len(lanes)):
                modules[lane] = self._fresh_copy()
        return {"modules": modules}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        command = self._world.command
        actions = np.full((command.width, len(lanes)), np.nan)
        with _repeatable_torch():
            for lane in np.flatnonzero(lanes.live).tolist():
                try:
                    actions[:, lane] = self._ask(state["modules"][lane], observed[:, lane])
                except Exception as error:
                    lanes.fail(lane, f"the model raised {_last_line(error)}")
        if self._clips:
            actions = np.clip(actions, command.low[:, None], command.high[:, None])
        return actions
