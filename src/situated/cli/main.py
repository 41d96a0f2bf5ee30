"""The `situated` command. Each command imports what it needs when it runs, so that `--help` is quick.

The docstring of a command's function is its `--help` text.
"""

import atexit
import gc
import os
import sys
from itertools import chain
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperGroup

from situated.cli import logs, output, questions, runs, starting, stored
from situated.cli.output import command, print_error, print_line
from situated.core import invocation
from situated.core.errors import BAD_INPUT
from situated.core.writing import write_error
from situated.reporting.streams import stdout_reserved

_COMMANDS_BY_JOB: dict[str, list[Any]] = {
    "Get started": [starting.demo, starting.init, runs.check],
    "Find what breaks a controller": [questions.scan, runs.run, questions.margin, questions.blame],
    "Measure a real robot from its log": [logs.inspect, runs.score, logs.identify],
    "Gate a change, or check a result": [questions.compare, stored.verify],
    "Judge a monitor": [questions.calibrate],
    "Predict success on a new robot": [questions.transfer, questions.predict],
    "Look at a result": [runs.show, stored.report, stored.replay, stored.export],
}
_NAME_WIDTH = 9
"""The length of the longest command's name, so that the help's sections line up."""
_SUMMARY_WIDTH = 66
"""The most characters in the help's summary of a command."""
_ALLOCATIONS_BETWEEN_COLLECTIONS = 1_000_000
"""The garbage collector's threshold.

Imports and large studies make many long-lived objects, and scanning them repeatedly takes a fifth of a short run.
"""


class _GroupedByJob(TyperGroup):
    """A group of commands whose help has a section for each job."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, functions in _COMMANDS_BY_JOB.items():
            rows = []
            for function in functions:
                name = function.__name__
                summary = self.commands[name].get_short_help_str(_SUMMARY_WIDTH)
                rows.append((name.ljust(_NAME_WIDTH), summary))
            with formatter.section(job):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedByJob,
    help="Find what breaks a controller: hold it fixed, change what is around it, and score what was recorded.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for function in chain.from_iterable(_COMMANDS_BY_JOB.values()):
    app.command()(function)


def _print_version(is_asked: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if not is_asked:
        return
    from importlib.metadata import version

    with command():
        print_line(f"situated {version('situated')}")
    raise typer.Exit


_Version = Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")]


@app.callback()
def _declare_options(version: _Version = False) -> None:
    """Declare the options that come before a command's name."""


def main() -> None:
    """Run the command line, as the whole of this process."""
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # This also skips the garbage collection at exit.
    output.owns_process = True
    invocation.command_line = ["situated", *sys.argv[1:]]
    try:
        app(prog_name="situated")
    except OSError as error:  # It comes from the help, which is printed outside any command.
        with stdout_reserved(for_good=True):
            print_error(write_error("the help", error))
        os._exit(BAD_INPUT)  # On an ordinary exit, Python would try to write the help once more.
