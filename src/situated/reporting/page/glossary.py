"""The project's own words, each explained in the section of a page that first uses it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from typing import Any

from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Box, Element, Note

_MEANINGS = {
    "episode": "An episode is one trial, from its start to its end.",
    "seed": "A seed is the number that fixes an episode's start and its random noise.",
    "arm": (
        "An arm is one setup that was tested, as in a clinical trial. The reference is the first, and each other "
        "arm changes something in it."
    ),
    "stack": "A stack is everything around the controller: its sensors, links, actuators, body and surroundings.",
    "stage": "A stage is one simulated imperfection, such as a delay or noise.",
    "autonomous": "A success is autonomous if nobody intervened, and assisted if somebody did.",
    "lens": "A lens is one sense in which two setups can count as the same.",
    "twin": "An episode's twin is the same episode, run again with no monitor.",
    "token": "Tokens are the commands that the controller gave.",
    "probe": "A probe is one of the few episodes from which the others are predicted.",
}
_WORDS = re.compile(rf"(?<![\w.=-])({'|'.join(_MEANINGS)})(?:e?s)?(?![\w=-]|\.\w| =)", re.IGNORECASE)


def _texts(part: Any) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, Chart):
        yield from (part.title, part.note)
    elif isinstance(part, Box) and part.kind == "viewer":
        yield "arm episode seed autonomous"
    elif is_dataclass(part) or isinstance(part, list | tuple):
        for inner in vars(part).values() if is_dataclass(part) else part:
            yield from _texts(inner)


def explained(sections: Sequence[tuple[str, Sequence[Element]]]) -> Iterator[tuple[str, list[Element]]]:
    """The first section has its explanations last, so that it opens with the answer."""
    known: set[str] = set()
    for place, (title, content) in enumerate(sections):
        used = {word.lower() for word in _WORDS.findall(" ".join([title, *_texts(content)]))} - known
        known |= used
        note = Note(" ".join(meaning for word, meaning in _MEANINGS.items() if word in used)) if used else None
        yield title, [note, *content] if place else [*content, note]
