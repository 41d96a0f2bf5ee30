"""Forces from outside, added to whatever an environment itself writes into `xfrc_applied`.

An environment may write there at any point of its `step`, so the forces are added around each of its calls to MuJoCo.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from threading import RLock
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.core.patching import replaced
from situated.core.signals import Misshapen

Forces = Sequence[tuple[int, Floats]]
"""Bodies, each with a force and a torque."""

_FUNCTIONS = {
    name: getattr(mujoco, name)
    for name in ("mj_step", "mj_step1", "mj_step2", "mj_forward", "mj_forwardSkip", "mj_rnePostConstraint")
}
_ONE_THREAD = RLock()


@contextmanager
def _added(data: Any, forces: Forces) -> Iterator[None]:
    own = data.xfrc_applied.copy()
    for body, wrench in forces:
        data.xfrc_applied[body] += wrench
    try:
        yield
    finally:
        for body, _ in forces:  # a force lasts until it is cleared
            data.xfrc_applied[body] = own[body]


class Stepping:
    """How an environment steps its simulation, found by watching one step."""

    def __init__(self, data: Any, step: Callable[[], object]) -> None:
        names = {id(function): name for name, function in _FUNCTIONS.items()}
        self._references = [
            (module, key, names[id(value)])
            for module in list(sys.modules.values())
            for key, value in list(getattr(module, "__dict__", {}).items())
            if id(value) in names
        ]
        """Every module's own name for each function, as `from mujoco import mj_step` leaves one."""
        calls, started, seen = list[str](), data.time, 0.0

        @contextmanager
        def watched(name: str) -> Iterator[None]:
            nonlocal seen
            before = data.time
            yield
            calls.append(name)
            seen += data.time - before

        with self._around_calls(data, watched):
            step()
        self._is_visible = bool(seen and np.isclose(seen, data.time - started))
        self.looks_ahead = calls[:1] == ["mj_step2"]
        """Whether, as in dm_control, each step has already computed the first half of the next."""

    @contextmanager
    def _around_calls(self, data: Any, around: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
        def call(name: str, *arguments: Any, **keywords: Any) -> Any:
            if not any(given is data for given in (*arguments, *keywords.values())):
                return _FUNCTIONS[name](*arguments, **keywords)
            with around(name):
                return _FUNCTIONS[name](*arguments, **keywords)

        with _ONE_THREAD, ExitStack() as cleanup:
            for module, key, name in self._references:
                cleanup.enter_context(replaced(module, key, partial(call, name)))
            yield

    @contextmanager
    def pushing(self, data: Any, forces: Forces) -> Iterator[None]:
        """For the length of one `step` of the environment."""
        if self._is_visible:
            with self._around_calls(data, lambda _: _added(data, forces)):
                yield
            return
        bodies = [body for body, _ in forces]
        with _added(data, forces):
            written = data.xfrc_applied[bodies]
            yield
            if not np.array_equal(written, data.xfrc_applied[bodies]):
                raise Misshapen("its own force to the pushed body, in place of the push. Call mujoco.mj_step by name")
