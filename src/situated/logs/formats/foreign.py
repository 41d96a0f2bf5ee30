"""Formats that cannot be read, known by how their files begin, so that a refusal can name them."""

import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from situated.core.errors import InputError


class _Foreign(NamedTuple):
    """A format that cannot be read, and what to do with a file of it."""

    magic: bytes
    """A regular expression for its files' first bytes."""
    name: str
    remedy: str


_MAVLOGDUMP = "Export it as CSV, for example with pymavlink's mavlogdump.py."
_EXPORT = "Export it as CSV or Parquet."
_FOREIGN = (
    # Microseconds since 1970 come before each packet's first byte.
    _Foreign(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]", "a MAVLink telemetry log", _MAVLOGDUMP),
    _Foreign(rb"\xa3\x95\x80", "an ArduPilot DataFlash log", _MAVLOGDUMP),
    _Foreign(rb"MATLAB \d\.\d MAT-file", "a MATLAB MAT-file", "Save it as CSV, with writetable or writetimetable."),
    _Foreign(rb"\x89HDF\r\n", "an HDF5 file", _EXPORT),
    _Foreign(rb"CDF[\x01\x02\x05]", "a NetCDF file", _EXPORT),
    _Foreign(rb"TDS[mh].{3}\x00", "a LabVIEW TDMS file", "Save it as .lvm, or export it as CSV."),
    _Foreign(rb"(MDF {5}|UnFinMF )\d", "an ASAM MDF file", _EXPORT),
    _Foreign(rb"LOGG.\x00", "a Vector BLF log", _EXPORT),
    _Foreign(rb"WPILOG\x00", "a WPILib data log", _EXPORT),
    _Foreign(rb"H Product:Blackbox", "a Blackbox flight log", "Export it as CSV, with blackbox_decode."),
    _Foreign(rb"\x93NUMPY", "a NumPy array", "Save it as CSV, with numpy.savetxt."),
    _Foreign(rb"\x80[\x04\x05]\x95|\x80[\x02\x03][]}(c]", "a Python pickle", _EXPORT),
    _Foreign(rb"ARROW1\x00", "an Arrow or Feather file", _EXPORT),
)
_ARCHIVE = rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|.{257}ustar[\x00 ]"
"""How the files of gzip, Zstandard, bzip2, xz, 7-Zip, RAR, LZ4 and tar begin."""
_SPREADSHEET_MEMBERS = ("xl/", "content.xml")


def _check_zip(path: Path) -> None:
    """Refuse a zip file, unless it is a spreadsheet."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return  # the spreadsheets' reader says what is wrong with it
    if any(member.startswith(_SPREADSHEET_MEMBERS) for member in members):
        return
    if members and all(member.endswith(".npy") for member in members):
        raise InputError(f"it is a NumPy .npz file, a binary format that cannot be read. {_EXPORT}")
    raise InputError("it is a zip archive, a binary format that cannot be read. Unpack it.")


def refuse_a_foreign_format(path: Path, start: bytes) -> None:
    """Refuse a file whose first bytes, `start`, show that it cannot be read."""
    if re.match(_ARCHIVE, start, re.DOTALL):
        raise InputError("it is an archive, a binary format that cannot be read. Unpack it.")
    if start and not start.strip(b"\0"):
        raise InputError(
            "it begins with binary zeros, as a logger that lost its power may leave. If it is a trial without rows, "
            "put an empty file in its place."
        )
    if start.startswith(b"PK"):
        _check_zip(path)
    for foreign in _FOREIGN:
        if re.match(foreign.magic, start, re.DOTALL):
            raise InputError(f"it is {foreign.name}, a binary format that cannot be read. {foreign.remedy}")
