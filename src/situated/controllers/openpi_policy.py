"""A policy server wired to a world: the reading to its keys, and its actions to the command."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from situated.controllers.base import Plant, Policy
from situated.controllers.openpi_link import Link, LinkFault
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fingerprint import object_hash
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.structure import Leaf


def _make_extractor(declared: Any, reading: Signal) -> Callable[[Floats], Any]:
    """Make the function from one episode's reading to what the server gets for an entry of `inputs`.

    A whole array of the reading keeps its shape, and any other choice of channels is flat.
    """
    if isinstance(declared, dict):
        extractors = {key: _make_extractor(source, reading) for key, source in declared.items()}
        return lambda observed: {key: extract(observed) for key, extract in extractors.items()}
    channels = np.array(_select_channels(declared, reading))
    leaves = [leaf for _, leaf, span in reading.parts if ((span.start <= channels) & (channels < span.stop)).any()]
    is_whole_array = isinstance(declared, str) and len(leaves) == 1 and leaves[0].size == len(channels)
    shape = leaves[0].shape if is_whole_array else (-1,)
    dtype = np.result_type(*(leaf.dtype for leaf in leaves))
    return lambda observed: observed[channels].astype(dtype).reshape(shape)


def _select_channels(declared: str | list[int | str], reading: Signal) -> tuple[int, ...]:
    if declared == "*":
        return reading.select_channels(None)
    if isinstance(declared, str):
        return reading.select_channels([declared])
    return reading.select_channels(declared)


def _prompt_entry(task_prompt: str | None, default_prompt: str | None) -> dict[str, str]:
    """Give what a task adds to each question: its own prompt, else the controller's, and else nothing."""
    if task_prompt is not None:
        return {"prompt": task_prompt}
    if default_prompt is not None:
        return {"prompt": default_prompt}
    return {}


class OpenpiPolicy(Policy):
    """A server that is asked about one reading at a time. Its keyword arguments are the keys of `Openpi`."""

    remote = True
    most_lanes = 1
    """A server may remember what it was asked, and it answers one request at a time anyway."""

    def __init__(
        self,
        world: Plant,
        link: Link,
        *,
        inputs: dict[str, Any],
        prompt: str | None,
        output: str,
        columns: Sequence[int | str] | None,
        chunk: int,
    ) -> None:
        if not isinstance(world.command.structure, Leaf):
            raise InputError(
                "a server's actions are one array, and this world's are several. Flatten them in a wrapper."
            )
        self._link = link
        self._command = world.command
        self._output = output
        self._columns = columns
        self._chunk = chunk
        with prefix_errors("inputs"):
            self._extract_inputs = _make_extractor(inputs, world.reading)
        task_prompts = world.prompts if world.prompts else (None,)
        self._prompt_entries = [_prompt_entry(task_prompt, prompt) for task_prompt in task_prompts]
        try:
            self.identity = {"the server's metadata": object_hash(self._link.open())}
            self._ask(world.trial_reading)
        except LinkFault as fault:
            self._link.close()
            raise InputError(
                f"before the run, the server at {link.url} {fault}. Check that it is running, and check this "
                "controller's keys against it."
            ) from None

    def _ask(self, observed: Floats, task: int = 0) -> Floats:
        """Give the server's answer to one reading, as a flat chunk of commands."""
        if len(self._prompt_entries) == 1:
            task = 0
        reply = self._link.ask(self._extract_inputs(observed) | self._prompt_entries[task])
        return self._as_chunk(self._actions_in(reply)).ravel()

    def _actions_in(self, reply: Any) -> Floats:
        if not isinstance(reply, dict) or self._output not in reply:
            keys = format_list(reply) if isinstance(reply, dict) else "none"
            raise LinkFault(f'gave no "{self._output}" (its keys: {keys})')
        try:
            return np.asarray(reply[self._output], np.float64)
        except (ValueError, TypeError):
            raise LinkFault(f'gave something other than numbers as "{self._output}"') from None

    def _as_chunk(self, actions: Floats) -> Floats:
        """Shape the server's actions as (chunk entries, channels), keeping only the declared columns."""
        length = self._chunk
        width = self._command.width // length
        if actions.ndim > 2:
            raise LinkFault(f"gave actions of shape {actions.shape} where {(length, width)} belonged")
        if actions.ndim == 2:
            rows = actions
        elif length == 1:
            rows = actions.reshape(1, -1)
        else:
            rows = actions.reshape(-1, 1)
        if self._columns:
            if not all(type(column) is int and 0 <= column < rows.shape[1] for column in self._columns):
                raise LinkFault(f"gave actions with columns 0 to {rows.shape[1] - 1}, and columns names another")
            rows = rows[:, np.array(self._columns)]
        if rows.shape != (length, width):
            misfit = f"gave actions of shape {rows.shape} where {(length, width)} belonged"
            if len(rows) != length:
                raise LinkFault(f"{misfit} (give chunk = {len(rows)})")
            raise LinkFault(f"{misfit} (pick {width} with columns)")
        return rows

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
