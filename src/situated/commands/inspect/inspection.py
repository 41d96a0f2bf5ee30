"""The signature of `inspect`. Its method is in `logs/survey`."""

from pathlib import Path

from situated.commands.inspect.answer import Inspection
from situated.core.notices import warn
from situated.core.paths import resolve_user_path
from situated.logs.survey.surveying import survey_log


def inspect(log: str | Path) -> Inspection:
    """List a log's topics, columns, rates and gaps, and suggest a `[log]` table.

    It needs no study. The suggested table is a guess from the columns' names, so check it before you give it to
    `score` or `identify`.

    Args:
        log: A log's file, or a folder that is one log, as a ROS 2 bag is. For a folder of several logs, the first is
            inspected.

    Returns:
        An `Inspection`, with the suggested table under `"log"`. A rate is one over the median time between rows,
        and a gap is a time between rows of more than 1.75 times that median.

    Raises:
        InputError: If there is no log there, or it cannot be read.

    Example:
        >>> import situated
        >>> with open("servo.csv", "w") as file:
        ...     print("time,position,goal", file=file)
        ...     for row in range(50):
        ...         print(row / 100, 1 - 0.9**row, 1, sep=",", file=file)
        >>> inspection = situated.inspect("servo.csv")
        >>> inspection["rows"], inspection["rate_hz"], inspection["gaps"]
        (50, 100.0, 0)
        >>> inspection["log"]
        {'time': 'time', 'state': ['position'], 'target': ['goal']}
    """
    survey = survey_log(resolve_user_path(log))
    warn(survey.warnings)
    return Inspection.from_findings(survey)
