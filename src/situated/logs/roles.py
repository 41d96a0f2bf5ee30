"""The roles that a log's columns can have, and the names that stand in for a column."""

from typing import Literal, NamedTuple

FILE = "$file"
"""The name of the file that a row came from."""
SHEET = "$sheet"
"""The name of a spreadsheet's sheet."""
SEGMENT = "$segment"
"""The number of a LabVIEW file's segment."""
TIME = "$time"
"""The seconds since the first row of a log with topics."""

Kind = Literal["text", "number", "vector", "flag", "time"]
"""What a column's cells are read as."""

KIND_OF_ROLE: dict[str, Kind] = {
    "episode": "text",
    "arm": "text",
    "controller": "text",
    "claimed": "text",
    "end": "text",
    "undecided": "text",
    "step": "number",
    "seed": "number",
    "task": "number",
    "reward": "number",
    "error": "number",
    "state": "vector",
    "next_state": "vector",
    "target": "vector",
    "observed": "vector",
    "command": "vector",
    "intervened": "flag",
    "began": "flag",
    "alarm": "flag",
    "explained": "flag",
    "disturbed": "flag",
    "aborted": "flag",
    "terminated": "flag",
    "stepped": "flag",
    "sampled": "flag",
    "time": "time",
}
"""Each role is also a key of `[log]`. Columns are read in this order."""

IDENTIFYING_ROLES = ("episode", "arm", "controller", "task", "seed")
"""The roles without which a row belongs to no episode."""
EVENT_ROLES = ("intervened", "alarm", "disturbed", "aborted", "terminated")
"""The flags that matter however briefly they are set."""
ENDING_ROLES = ("claimed", "end", "undecided")
"""The roles that say how a whole episode went, and so need a value on only one of its rows."""


class Wanted(NamedTuple):
    """A column to read, and what it is for."""

    role: str
    """A key of `KIND_OF_ROLE`, "mark" for the column by which `split` cuts, or "info" or "info.NAME" for a rule's."""
    column: str
    kind: Kind
