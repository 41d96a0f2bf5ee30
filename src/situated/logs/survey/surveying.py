"""A survey of a log of any format."""

from pathlib import Path

from situated.core.errors import prefix_errors
from situated.core.paths import format_path
from situated.logs.finding import find_logs
from situated.logs.formats import format_of, refusing_os_errors
from situated.logs.survey.findings import RecordingContents, Survey, TableContents
from situated.logs.survey.recordings import survey_recording
from situated.logs.survey.tables import survey_table


def survey_log(path: Path) -> Survey:
    """Say what a log holds, and guess its keys. A folder of logs stands for the first of them.

    Raises:
        InputError: If there is no log there, or it cannot be read.
    """
    first, *others = find_logs([path]).files
    warnings: list[str] = []
    contents: RecordingContents | TableContents
    with prefix_errors(format_path(first)), refusing_os_errors():
        log_format = format_of(first)
        if log_format.open:
            contents = survey_recording(log_format.open(first), warnings)
        else:
            contents = survey_table(first, log_format.defaults, warnings)
    return Survey(
        file=format_path(first),
        format=log_format.name,
        other_files=len(others),
        contents=contents,
        warnings=[f"{format_path(first)}: {text}" for text in warnings],
    )
