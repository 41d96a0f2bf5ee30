"""The errors that users see, and the helpers that word them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MOST_NAMES_LISTED = 16


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class DamagedEvidence(InputError):
    """Stored evidence is not what was written."""

    what = ""
    """The fault alone, without the remedy."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, an arm, a key) in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise type(error)(f"{place}: {error}") from error.__cause__


@contextmanager
def needs_extra(extra: str, *modules: str) -> Iterator[None]:
    """Turn a failure to import one of `modules` into advice on how to get them."""
    try:
        yield
    except ImportError as error:
        from situated.core.installing import installing, too_old

        if (error.name or "").partition(".")[0] not in modules:
            raise
        if remedy := too_old(extra):
            raise InputError(f"{remedy}.") from None
        if not isinstance(error, ModuleNotFoundError):
            raise
        raise InputError(f"{error.name} is not installed. {installing(extra)}.") from None


def listing(names: Iterable[object], most: int = MOST_NAMES_LISTED, between: str = ", ") -> str:
    """Names joined with commas, cut short if there are many."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return between.join(words[:most]) + rest


def unknown(what: str, name: object, valid: Iterable[str], most: int = MOST_NAMES_LISTED) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    choices = list(valid)
    nearest = get_close_matches(str(name).lower(), choices, n=1) or get_close_matches(str(name), choices, n=1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    options = f" Choose from: {listing(choices, most)}." if choices else " There are none here."
    return InputError(f'unknown {what} "{name}".{hint}{options}')


FAILED, BAD_INPUT, INCONCLUSIVE, UNDECIDED_EPISODES, INTERRUPTED = 1, 2, 3, 4, 130
"""Exit codes."""
