"""What the benchmarks share. Importing it pins the process to one core, before libraries size their thread pools."""

import os
import platform
import time
from importlib.metadata import version
from pathlib import Path

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def rate(work, *arguments):
    """Steps per CPU second, and the steps."""
    started = time.process_time()
    steps = work(*arguments)
    return steps / (time.process_time() - started), steps


def machine():
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    processor = names[0].partition(": ")[2] if names else platform.processor()
    return f"{processor}, one core, Python {platform.python_version()}, Gymnasium {version('gymnasium')}"
