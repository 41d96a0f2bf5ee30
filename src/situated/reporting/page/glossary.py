"""The project's own words, each explained in the section of a page that first uses it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass

from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Box, Note, Section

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
_TERM = re.compile(rf"(?<![\w.=-])({'|'.join(_MEANINGS)})(?:e?s)?(?![\w=-]|\.\w| =)", re.IGNORECASE)
"""Matches a term of `_MEANINGS` or its plural, except as a key or as a part of a path or a name."""
_TERMS_OF_THE_VIEWER = "arm episode seed autonomous"
"""The viewer's text is written by its script, so it cannot be searched here."""


def explain_terms(sections: Sequence[Section]) -> Iterator[Section]:
    """Open each section with a note on the terms that it is the first to use.

    The first section has its note last, so that the page opens with the answer.
    """
    known_terms: set[str] = set()
    for place, (title, content) in enumerate(sections):
        text = " ".join([title, *_texts_in(content)])
        new_terms = {term.lower() for term in _TERM.findall(text)} - known_terms
        known_terms |= new_terms
        meanings = [meaning for term, meaning in _MEANINGS.items() if term in new_terms]
        note = Note(" ".join(meanings)) if meanings else None
        if place == 0:
            yield title, [*content, note]
        else:
            yield title, [note, *content]


def _texts_in(part: object) -> Iterator[str]:
    """Give every string within an element. Of a chart, those are only its title and its note."""
    if isinstance(part, str):
        yield part
    elif isinstance(part, Chart):
        yield part.title
        yield part.note
    elif isinstance(part, Box) and part.kind == "viewer":
        yield _TERMS_OF_THE_VIEWER
    elif isinstance(part, list | tuple):
        for inner in part:
            yield from _texts_in(inner)
    elif is_dataclass(part):
        for inner in vars(part).values():
            yield from _texts_in(inner)
