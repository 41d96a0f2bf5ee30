"""Keeping the `situated` logger out of reach of a logging set-up in users' code."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from situated.core.text import escape_unprintable

_log = logging.getLogger("situated")


@contextmanager
def diverted(deliver: Callable[[logging.LogRecord], object]) -> Iterator[None]:
    """Hand every warning and note to `deliver`, and to nothing else."""
    # A handler would not do: dictConfig, logging.disable, a level or a filter drops a record before it reaches one.
    methods = {"isEnabledFor": lambda level: level >= logging.INFO, "handle": deliver}
    vars(_log).update(methods)
    try:
        yield
    finally:
        for name in methods:
            vars(_log).pop(name, None)


def _saved() -> Callable[[], None]:
    """A function that puts back all that decides where a record goes."""
    floor = _log.manager.disable
    loggers = [
        (logger, logger.level, logger.disabled, logger.propagate, logger.handlers[:], logger.filters[:])
        for logger in (_log, _log.root)
    ]

    def restore() -> None:
        for logger, level, disabled, propagate, handlers, filters in loggers:
            logger.level, logger.disabled, logger.propagate = level, disabled, propagate
            logger.handlers, logger.filters = handlers[:], filters[:]
        logging.disable(floor)  # which also clears the loggers' cached levels

    return restore


@contextmanager
def logging_kept() -> Iterator[None]:
    """Records go where the caller's set-up sends them, whatever the block does to it. It is put back afterwards."""
    if "handle" in vars(_log):
        yield
        return
    restore = _saved()

    def deliver(record: logging.LogRecord) -> None:
        resume = _saved()
        restore()
        try:
            if logging.Logger.isEnabledFor(_log, record.levelno):
                logging.Logger.handle(_log, record)
        finally:
            resume()

    try:
        with diverted(deliver):
            yield
    finally:
        restore()


class Notice(str):
    """A warning that code may pick out by its `code`. Only its text is stored."""

    code: Literal["error"]

    @classmethod
    def of(cls, code: Literal["error"], text: str) -> "Notice":
        notice = cls(text)
        notice.code = code
        return notice


def warn(warnings: list[str], most: int = 12) -> None:
    """Send warnings to the `situated` logger, which writes to standard error unless told otherwise."""
    errors = [warning for warning in warnings if isinstance(warning, Notice) and warning.code == "error"]
    for warning in warnings:
        if warning not in errors[most:]:
            _log.warning("%s", escape_unprintable(warning))
    if errors[most:]:
        _log.warning("There are more reasons for errors. The JSON's warnings and the reason column have them.")
