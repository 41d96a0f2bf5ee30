"""A policy server wired to a world: the reading to its keys, and its actions to the command."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from situated.controllers.base import Plant, Policy
from situated.controllers.openpi_link import Link, LinkFault
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, listing, located
from situated.core.fingerprint import object_hash
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.structure import Leaf


def _source(declared: Any, reading: Signal) -> Callable[[Floats], Any]:
    """A function from one episode's reading to what the server gets under a key. A whole array keeps its shape."""
    if isinstance(declared, dict):
        sources = {key: _source(item, reading) for key, item in declared.items()}
        return lambda x: {key: source(x) for key, source in sources.items()}
    channels = np.array(
        reading.select(None if declared == "*" else [declared] if isinstance(declared, str) else declared)
    )
    leaves = [leaf for _, leaf, span in reading.parts if ((span.start <= channels) & (channels < span.stop)).any()]
    is_whole = isinstance(declared, str) and len(leaves) == 1 and leaves[0].size == len(channels)
    shape, dtype = leaves[0].shape if is_whole else (-1,), np.result_type(*(leaf.dtype for leaf in leaves))
    return lambda x: x[channels].astype(dtype).reshape(shape)


class OpenpiPolicy(Policy):
    remote = True
    most_lanes = 1
    """A server may remember what it was asked, and it answers one request at a time anyway."""

    def __init__(
        self, world: Plant, link: Link, inputs: dict[str, Any], prompt: str | None, output: str,
        columns: Sequence[int | str] | None, chunk: int,
    ) -> None:  # fmt: skip
        if not isinstance(world.command.structure, Leaf):
            raise InputError(
                "a server's actions are one array, and this world's are several. Flatten them in a wrapper."
            )
        self._link, self._command, self._output, self._columns, self._chunk = (
            link,
            world.command,
            output,
            columns,
            chunk,
        )
        with located("inputs"):
            self._question = _source(inputs, world.reading)
        prompts = [prompt if own is None else own for own in world.prompts or [None]]
        self._prompts = [{} if words is None else {"prompt": words} for words in prompts]
        try:
            self.identity = {"the server's metadata": object_hash(self._link.open())}
            self._ask(np.clip(0.0, world.reading.low, world.reading.high))
        except LinkFault as fault:
            self._link.close()
            raise InputError(
                f"before the run, the server at {link.url} {fault}. Check that it is running, and check this "
                "controller's keys against it."
            ) from None

    def _ask(self, observed: Floats, task: int = 0) -> Floats:
        prompt = self._prompts[task if len(self._prompts) > 1 else 0]
        reply, output, columns = self._link.ask(self._question(observed) | prompt), self._output, self._columns
        if not isinstance(reply, dict) or output not in reply:
            raise LinkFault(f'gave no "{output}" (its keys: {listing(reply) if isinstance(reply, dict) else "none"})')
        try:
            actions = np.asarray(reply[output], np.float64)
        except (ValueError, TypeError):
            raise LinkFault(f'gave something other than numbers as "{output}"') from None
        length = self._chunk
        width = self._command.width // length
        if actions.ndim > 2:
            raise LinkFault(f"gave actions of shape {actions.shape} where {(length, width)} belonged")
        rows = actions.reshape((1, -1) if length == 1 else (-1, 1)) if actions.ndim < 2 else actions
        if columns and all(type(column) is int and 0 <= column < rows.shape[1] for column in columns):
            rows = rows[:, np.array(columns)]
        elif columns:
            raise LinkFault(f"gave actions with columns 0 to {rows.shape[1] - 1}, and columns names another")
        if rows.shape != (length, width):
            hint = f"give chunk = {len(rows)}" if len(rows) != length else f"pick {width} with columns"
            raise LinkFault(f"gave actions of shape {rows.shape} where {(length, width)} belonged ({hint})")
        return rows.ravel()

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        answers = np.full((self._command.width, len(lanes)), np.nan)
        for lane in np.flatnonzero(lanes.live).tolist():
            try:
                if np.isnan(observed[:, lane]).any():
                    lanes.fail(lane, "the controller was given a NaN reading")
                else:
                    answers[:, lane] = self._ask(observed[:, lane], int(lanes.tasks[lane]))
            except LinkFault as fault:
                lanes.fail(lane, f"the server {fault}")
        return answers

    def close(self) -> None:
        self._link.close()
