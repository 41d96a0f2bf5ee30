"""What a worker process and its owner, the process that started it, send each other through their pipe."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from situated.core.component import Table
from situated.evidence.repeatability import Repeatability
from situated.executors.base import JobAddress

Work = JobAddress | Callable[..., Any]
"""A job to run, or a function to call with the plan."""


class Known(NamedTuple):
    """What the owner has learnt, and added, since the plan was made."""

    repeatability: dict[str, Repeatability]
    seeds: Sequence[int]
    added_arms: dict[str, Table]


class Request(NamedTuple):
    """What the owner asks of a worker."""

    work: Work
    known: Known


class Answer(NamedTuple):
    """The result of a request, with what the worker then knows of each controller's repeatability."""

    value: Any
    repeatability: dict[str, Repeatability]


class Report(NamedTuple):
    """What a worker tells its owner.

    | kind        | meaning                                  | content                               |
    |-------------|------------------------------------------|---------------------------------------|
    | beat        | its loop is still turning                | the episodes' worth of work done      |
    | busy        | it is compiling a Numba function         | None                                  |
    | done        | it has finished the request              | an `Answer`                           |
    | refused     | it met bad input, and is leaving         | the error's message                   |
    | interrupted | the user's code raised KeyboardInterrupt | None                                  |
    """

    kind: Literal["beat", "busy", "done", "refused", "interrupted"]
    content: Any = None
