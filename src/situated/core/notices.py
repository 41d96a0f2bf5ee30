"""Warnings and notes, on their way to the user.

A warning about a result is kept in the answer, and the command hands the answer's warnings to `warn`. What no answer
holds goes through `send_warning` or `send_note`.

The command line takes all of them itself, with `diverted`, so no logging set-up has a say in them. From Python they
go to the logger `situated`. Only this module should use that logger: a study's code may reconfigure logging, and
`logging_kept` protects only what is sent from here.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from situated.core.text import escape_unprintable

_MOST_ERROR_REASONS = 12

_log = logging.getLogger("situated")


class Notice(str):
    """A warning that code may pick out by its `code`. Only its text is stored."""

    code: Literal["error"]

    @classmethod
    def of(cls, code: Literal["error"], text: str) -> "Notice":
        """Make a warning with a code. "error" marks one that gives a reason why episodes ended in error."""
        notice = cls(text)
        notice.code = code
        return notice


class Message(NamedTuple):
    """A warning or a note that has been sent."""

    text: str
    level: int
    """`logging.WARNING` for a warning, and `logging.INFO` for a note."""
    at_once: bool = False
    """Whether it is of use only now. The command line keeps any other until the command ends."""

    @property
    def is_warning(self) -> bool:
        return self.level >= logging.WARNING


_receivers: list[Callable[[Message], object]] = []
"""The functions to which messages are diverted. The last one gets them, and without any they are logged."""


def warn(warnings: Sequence[str], most: int = _MOST_ERROR_REASONS) -> None:
    """Send an answer's warnings. Of those that give a reason for errors, only the first `most` are sent."""
    error_reasons = [warning for warning in warnings if isinstance(warning, Notice) and warning.code == "error"]
    left_out = error_reasons[most:]
    for warning in warnings:
        if warning not in left_out:
            send_warning(escape_unprintable(warning))
    if left_out:
        send_warning("There are more reasons for errors. The JSON's warnings and the reason column have them.")


def send_warning(text: str, *, at_once: bool = False) -> None:
    """Send one warning. With `at_once`, the command line prints it without waiting for the command to end."""
    _send(Message(text, logging.WARNING, at_once))


def send_note(text: str, *, at_once: bool = False) -> None:
    """Send a remark on what a command did. From Python it is logged as INFO, which is not shown by default."""
    _send(Message(text, logging.INFO, at_once))


def _send(message: Message) -> None:
    if _receivers:
        _receivers[-1](message)
        return
    with _under_callers_set_up():
        _log.log(message.level, "%s", message.text)


@contextmanager
def diverted(receive: Callable[[Message], object]) -> Iterator[None]:
    """Hand every warning and note to `receive`, and log none of them."""
    _receivers.append(receive)
    try:
        yield
    finally:
        _receivers.pop()


class _LoggerSettings(NamedTuple):
    """All of a logger's settings that decide where its records go."""

    logger: logging.Logger
    level: int
    disabled: bool
    propagate: bool
    handlers: Sequence[logging.Handler]
    filters: Sequence["logging._FilterType"]

    @classmethod
    def of(cls, logger: logging.Logger) -> "_LoggerSettings":
        """Copy the settings that a logger has at present."""
        return cls(
            logger=logger,
            level=logger.level,
            disabled=logger.disabled,
            propagate=logger.propagate,
            handlers=tuple(logger.handlers),
            filters=tuple(logger.filters),
        )

    def apply(self) -> None:
        """Give the logger these settings."""
        self.logger.setLevel(self.level)
        self.logger.disabled = self.disabled
        self.logger.propagate = self.propagate
        self.logger.handlers = list(self.handlers)
        self.logger.filters = list(self.filters)


class _SetUp:
    """A copy of the present logging set-up, as far as it bears on the logger `situated`."""

    def __init__(self) -> None:
        self._loggers = [_LoggerSettings.of(_log), _LoggerSettings.of(_log.root)]
        self._disabled_up_to = _log.manager.disable

    def apply(self) -> None:
        """Put this set-up in force."""
        for settings in self._loggers:
            settings.apply()
        logging.disable(self._disabled_up_to)


_callers_set_up: _SetUp | None = None
"""While a study's code may run, the set-up that was in force before it."""


@contextmanager
def logging_kept() -> Iterator[None]:
    """Log messages under the caller's set-up, whatever the block does to logging, and restore that set-up afterwards.

    It does nothing within another such block, or while messages are diverted.
    """
    global _callers_set_up
    if _receivers or _callers_set_up is not None:
        yield
        return
    set_up = _SetUp()
    _callers_set_up = set_up
    try:
        yield
    finally:
        _callers_set_up = None
        set_up.apply()


@contextmanager
def _under_callers_set_up() -> Iterator[None]:
    """Put the caller's set-up in force for the block. The study's code then gets its own back, for its own logs."""
    if _callers_set_up is None:
        yield
        return
    study_set_up = _SetUp()
    _callers_set_up.apply()
    try:
        yield
    finally:
        study_set_up.apply()
