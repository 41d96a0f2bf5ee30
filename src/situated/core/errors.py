"""The errors that users see, and the helpers that word them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Self

# The exit codes of the command line.
FAILED = 1
BAD_INPUT = 2
INCONCLUSIVE = 3
UNDECIDED_EPISODES = 4
INTERRUPTED = 130

MOST_NAMES_LISTED = 16


class InputError(ValueError):
    """Bad input: a study, an argument, a log or an evidence folder that cannot be used as it is.

    The message names the cause and the remedy. The command line prints it, and exits with code 2. It is a
    `ValueError`.

    Example:
        >>> try:
        ...     situated.Study.load("line", set={"horizon": 0})
        ... except situated.InputError as error:
        ...     print(error)
        line: horizon = 0: must be a whole number from 1 to 100,000,000, or a time such as "2 s".
    """

    _places: tuple[str, ...] = ()
    """What `prefix_errors` has put in front of the message, from the outermost in."""

    def at(self, place: str) -> Self:
        """Give a copy, with all the same facts, whose message begins with a place."""
        placed = type(self)(f"{place}: {self}")
        vars(placed).update(vars(self))
        placed._places = (place, *self._places)
        return placed

    def message_within(self, place: str) -> str:
        """Give the message for a reader who knows the place already."""
        if self._places and self._places[0] == place:
            return str(self).removeprefix(f"{place}: ")
        return str(self)


class DamagedEvidence(InputError):
    """Stored evidence is not what was written."""

    fault = ""
    """The fault alone, with a full stop, and without the folder and the remedy."""


@contextmanager
def prefix_errors(place: object) -> Iterator[None]:
    """Put `place` (a file, an arm, a key) in front of any input error raised inside, unless it is empty or None."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise error.at(str(place)) from error.__cause__


@contextmanager
def needs_extra(extra: str, *modules: str) -> Iterator[None]:
    """Turn a failure to import one of the top-level `modules` into advice on installing the `extra` that has them."""
    try:
        yield
    except ImportError as error:
        from situated.core.installing import describe_outdated_package, format_install_advice

        package = (error.name or "").partition(".")[0]
        if package not in modules:
            raise
        if remedy := describe_outdated_package(extra):
            raise InputError(f"{remedy}.") from None
        if not isinstance(error, ModuleNotFoundError):
            raise
        raise InputError(f"{error.name} is not installed. {format_install_advice(extra)}.") from None


def format_list(names: Iterable[object], most: int = MOST_NAMES_LISTED, between: str = ", ") -> str:
    """Join names with `between`. Beyond the first `most` they are only counted, as in "a, b and 3 more"."""
    words = [str(name) for name in names]
    text = between.join(words[:most])
    if len(words) > most:
        text += f" and {len(words) - most:,} more"
    return text


def unknown_name_error(what: str, name: object, valid: Iterable[str], most: int = MOST_NAMES_LISTED) -> InputError:
    """Make the error for a name that is not known. It suggests the nearest valid name.

    Args:
        what: What the name was to be of, such as "arm" or "key".
        name: The name that was given.
        valid: The names that there are.
        most: How many of the valid names to list.
    """
    choices = list(valid)
    message = f'unknown {what} "{name}".'
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    if not nearest:
        nearest = get_close_matches(str(name), choices, n=1)
    if nearest:
        message += f' Did you mean "{nearest[0]}"?'
    if choices:
        message += f" Choose from: {format_list(choices, most)}."
    else:
        message += " There are none here."
    return InputError(message)
