"""What a format's reader is asked for, and how it finds the wanted columns among a file's names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

from situated.core.errors import InputError, unknown_name_error
from situated.logs.frames import channel_key
from situated.logs.joints import JointOrder
from situated.logs.layout import Layout
from situated.logs.losses import Losses

MOST_CHOICES_LISTED = 24
"""How many of a file's columns or fields are offered in place of one that it lacks."""

Places = dict[str, list[int]]
"""For each wanted column, the place of each of its channels among a file's columns, from 0."""


@dataclass(frozen=True)
class Request:
    """What is wanted of one file, with room for what its reader finds out beside the rows."""

    columns: Sequence[str] = ()
    """The wanted columns. With none, all are wanted."""
    layout: Layout = field(default_factory=Layout)
    optional: Collection[str] = ()
    """The wanted columns that the file may lack."""
    numbers: Collection[str] = ()
    """The columns that are to hold only numbers."""
    blended: Collection[str] = ()
    """The columns that are interpolated between their own messages, and not held, on another topic's rows."""
    hash_begins_a_comment: bool = False
    """Whether a line such as `#0.5,1` is a comment. In a log it is a row, since it may be of a trial."""
    joints: JointOrder = field(default_factory=JointOrder)
    """The order of named joints, which all of a log's files share."""

    warnings: list[str] = field(default_factory=list)
    """The list to which the reader adds its warnings."""
    losses: Losses = field(default_factory=Losses)
    """Where the reader notes what is missing from the file."""
    units: dict[str, str] = field(default_factory=dict)
    """By column, the unit that the file states apart from its name. The reader fills them in."""

    def note_units(self, places: Places, units: Sequence[str]) -> None:
        """Keep the unit that a row of `units` gives for the first channel of each column."""
        for column, channel_places in places.items():
            if channel_places and channel_places[0] < len(units):
                self.units[column] = units[channel_places[0]]

    def wanted_indices(self, name: str) -> list[int]:
        """List the entries of a list that are wanted one by one, as in `q[0]`."""
        # The name, and then an index of up to nine digits in brackets.
        pattern = re.compile(rf"{re.escape(plain_name(name))}\[(\d{{1,9}})\]")
        matches = [pattern.match(plain_name(column)) for column in self.columns]
        return sorted({int(match[1]) for match in matches if match})


def plain_name(name: str) -> str:
    """Give the form in which names are compared: without letter case, extra spaces or a byte order mark."""
    return " ".join(name.replace("\ufeff", "").split()).casefold()


def letter_of(place: int) -> str:
    """Give a spreadsheet's name for the column in this place, from 0."""
    earlier, last = divmod(place, len(ascii_uppercase))
    if not earlier:
        return ascii_uppercase[last]
    return letter_of(earlier - 1) + ascii_uppercase[last]


def distinct_names(header: Sequence[str]) -> list[str]:
    """Give each column a name of its own. One that shares its name, or has none, goes by its letter."""
    counts = Counter(header)
    taken = set(map(plain_name, header))
    names = []
    for place, name in enumerate(header):
        if not name.strip() or counts[name] > 1:
            name = letter_of(place)
            while plain_name(name) in taken:
                name += "_"
        names.append(name)
    return names


def _find_numbered_channels(column: str, header: Sequence[str]) -> list[int]:
    """Find the places of `column_0`, `column_1` and so on, which is how `export` writes a signal."""
    place_of_name = {plain_name(name): place for place, name in enumerate(header)}
    places: list[int] = []
    while True:
        name = f"{plain_name(column)}_{len(places)}"
        if name not in place_of_name:
            return places
        places.append(place_of_name[name])


def _find_column(column: str, header: Sequence[str]) -> list[int]:
    """Find a column by its exact name, or else in any letter case, or else as numbered channels."""
    places = [place for place, name in enumerate(header) if name == column]
    if not places:
        places = [place for place, name in enumerate(header) if plain_name(name) == plain_name(column)]
    if not places:
        return _find_numbered_channels(column, header)
    if len(places) > 1:
        raise InputError(f'it has {len(places)} columns named "{column}". Rename all but one, or give its letter.')
    return places


def locate(request: Request, header: Sequence[str]) -> Places:
    """Find each wanted column among a file's names.

    Raises:
        InputError: If a column is named twice in the file, or is missing and not optional.
    """
    names = distinct_names(header)
    if not request.columns:
        return {name: [place] for place, name in enumerate(names)}
    places = {column: _find_column(column, header) for column in request.columns}
    for column in request.columns:
        if places[column]:
            continue
        if column in names:  # it goes by its letter
            places[column] = [names.index(column)]
        elif column not in request.optional:
            raise unknown_name_error("column", column, filter(None, header), most=MOST_CHOICES_LISTED)
    return places


def places_by_key(places: Places) -> dict[str, int]:
    """Give the place of every channel, under its key in a frame."""
    return {
        channel_key(column, channel): place
        for column, channel_places in places.items()
        for channel, place in enumerate(channel_places)
    }
