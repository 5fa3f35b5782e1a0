"""Writes CSV in which a user's text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """Returns UTF-8 lines. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return "".join(map(_line, rows)).encode(errors="backslashreplace")


def _line(row: Sequence[object]) -> str:
    # With its own line ending, the writer quotes a cell that holds either half of it.
    csv.writer(line := io.StringIO()).writerow(map(_as_text, row))
    return line.getvalue().removesuffix("\r\n") + "\n"


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
