"""A network's input: each term's history, and the order in which the frames are laid out.

To add an order, write a function, and put it in `HISTORY_ORDERS` under a new value of `HistoryOrder`.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from situated.controllers.wiring import HistoryOrder
from situated.controllers.wiring_terms import FittedTerm, Moment, TermContext
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, prefix_errors
from situated.core.signals import Signal, vector_signal


class Piece(NamedTuple):
    """One frame of one term."""

    term: int
    """The term's place in the wiring."""
    frame: int
    """0 is the oldest."""


FrameCounts = dict[int, int]
"""How many frames each term of one input has, by the term's place in the wiring."""


def _term_by_term(frame_counts: FrameCounts) -> list[Piece]:
    """Lay out all frames of the first term, oldest first, and then those of the next."""
    return [Piece(term, frame) for term, count in frame_counts.items() for frame in range(count)]


def _frame_by_frame(frame_counts: FrameCounts) -> list[Piece]:
    """Lay out the oldest frame of every term, and then the next frame."""
    count, *other_counts = set(frame_counts.values())
    if other_counts:
        raise InputError('history_order = "frame" needs the same history for every term. Make them equal.')
    return [Piece(term, frame) for frame in range(count) for term in frame_counts]


HISTORY_ORDERS: dict[HistoryOrder, Callable[[FrameCounts], list[Piece]]] = {
    "term": _term_by_term,
    "frame": _frame_by_frame,
}


class NetworkInputs:
    """A wiring's terms, fitted to a world and laid out. Their histories are kept in the policy's state."""

    def __init__(self, context: TermContext) -> None:
        self.terms: list[FittedTerm] = []
        places_by_input: dict[str | None, list[int]] = {}
        for place, term in enumerate(context.wiring.terms):
            with prefix_errors(f"terms[{place}] ({term.of})"):
                self.terms.append(FittedTerm(term, context))
            places_by_input.setdefault(term.input, []).append(place)

        lay_out = HISTORY_ORDERS[context.wiring.history_order]
        self._pieces: list[Piece] = []
        sizes = {}
        for name, places in places_by_input.items():
            self._pieces += lay_out({place: self.terms[place].frames for place in places})
            sizes[name] = sum(self.terms[place].size for place in places)
        self.signal = _signal_of(sizes)
        """What the network takes for its reading."""
        self._history_keys = [f"history {place}" for place in range(len(self.terms))]

    def positions(self) -> list[list[list[int]]]:
        """Give, for each term, the runs of positions that it has in its input, each as [first, last]."""
        runs_by_term: list[list[list[int]]] = [[] for _ in self.terms]
        filled: Counter[str | None] = Counter()
        for piece in self._pieces:
            term = self.terms[piece.term]
            runs = runs_by_term[piece.term]
            first = filled[term.declaration.input]
            last = first + term.width - 1
            filled[term.declaration.input] += term.width
            if runs and runs[-1][1] == first - 1:
                runs[-1][1] = last
            else:
                runs.append([first, last])
        return runs_by_term

    def assemble(self, state: State, moment: Moment) -> Floats:
        """Add a frame to each history, and give the whole input, as (channels, lanes)."""
        histories = [self._advance(state, place, moment) for place in range(len(self.terms))]
        return np.concatenate([histories[place][frame] for place, frame in self._pieces])

    def record(self, state: State, moment: Moment) -> None:
        """Add a frame to each history that has begun, on a step when the network is not asked."""
        for place, key in enumerate(self._history_keys):
            if key in state:
                self._advance(state, place, moment)

    def _advance(self, state: State, place: int, moment: Moment) -> Floats:
        """Add the present frame to a term's history, and give that as (frames, width, lanes), oldest first."""
        term = self.terms[place]
        newest = term.frame(moment)[None]
        if term.frames == 1:
            return newest
        key = self._history_keys[place]
        # A history starts as copies of its first frame.
        earlier = state[key][1:] if key in state else newest.repeat(term.frames - 1, 0)
        state[key] = np.concatenate([earlier, newest])
        return state[key]


def _signal_of(sizes: dict[str | None, int]) -> Signal:
    """Describe the input as one vector, or as a vector under each name if the terms name inputs."""
    if None in sizes:
        return vector_signal(sizes[None])
    return Signal({str(name): vector_signal(size).structure for name, size in sizes.items()})
