"""Cuts a text file into rows of cells, however a person or a spreadsheet saved it."""

import collections
import csv
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
from absl import logging

from objectwise.data.errors import UserError

LIKE_A_NUMBER = re.compile(r"\W*(\d|nan$|inf$|infinity$|n/?a$|null$)", re.IGNORECASE)
TOTAL = re.compile(r"\W*((grand |sub)?totals?|sum|mean|average|count|summe|gesamt)\b", re.IGNORECASE)
COMMENT = re.compile(r"\s*#(\s|$)|\W*sep=.\W*$")
_PERHAPS_THOUSANDS = re.compile(r"[-−+]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[-−+]?\d+([.,])(\d{1,2}|\d{4,})")
_GROUPED = re.compile(r"[-−+]?[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*(?!\1)[.,]\d+")  # Two marks leave no doubt.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_MOST_BYTES, _LONGEST_LINE = 256_000_000, 100_000
_VOTERS = 200  # The lines that choose the delimiter.


class Row(NamedTuple):
    """A blank line has no cells, and a line of only delimiters has one empty cell. Other rows end with a value."""

    line: int
    cells: list[str]
    was_one_cell: bool = False


class Table(NamedTuple):
    """The rows of a file.

    Attributes:
        comments: the lines that start with `# `. One may be the heading, as NumPy writes it.
        decimal_marks: the point or the comma, where the file has a number that shows it to mark decimals.
    """

    path: Path
    delimiter: str
    rows: list[Row]
    comments: list[Row]
    decimal_marks: frozenset[str] = frozenset()

    def number(self, cell: str, where: str) -> float:
        """Returns NaN for anything but a number."""
        if grouped := _GROUPED.fullmatch(cell):
            return number(cell.replace(grouped[1], "").replace(",", "."))
        if doubtful := _PERHAPS_THOUSANDS.fullmatch(cell):
            # Spreadsheets part cells with semicolons where the comma marks decimals.
            if doubtful[1] == "," and (self.delimiter != ";" or "." in self.decimal_marks):
                raise UserError(
                    f"{where} is {cell!r}, whose comma could mark decimals or thousands. Use a decimal point."
                )
            if doubtful[1] == "." and "," in self.decimal_marks:
                raise UserError(f"{where} is {cell!r}, but others have a decimal comma. Remove any mark of thousands.")
        return math.nan if "_" in cell else number(cell.replace(",", "."))

    def body(self, start: int, heading: Sequence[str] = ()) -> list[Row]:
        """Returns the rows from index `start`, without repeats of the heading, and totals and notes at the end."""
        rows = [row for row in self.rows[start:] if not heading or row.cells != heading]
        firsts = [next(filter(None, row.cells), "") for row in rows]
        stop, uses = len(rows), collections.Counter(firsts)
        for index in reversed(range(1, len(rows))):
            first = firsts[index]
            is_note = rows[index].was_one_cell and not LIKE_A_NUMBER.match(first)
            if first and (is_note or (TOTAL.match(first) and uses[first] == 1)):
                warn_of_skipped(self.path, rows[index])
                stop = index
            elif first:
                break
        return rows[:stop]


def warn_of_skipped(path: Path, row: Row) -> None:
    text = " ".join(filter(None, row.cells))[:40]
    logging.warning("%s, line %d: %r is skipped as a title, a total or a note.", path, row.line, text)


def number(cell: str) -> float:
    """Returns NaN for anything but a number."""
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan


def lines(path: Path, cure: str) -> list[str]:
    if not path.is_file():
        raise UserError(f"{path}: not a regular file. {cure}")
    if path.stat().st_size > _MOST_BYTES:
        raise UserError(f"{path}: is larger than the limit of {_MOST_BYTES // 10**6} MB for text. {cure}")
    texts = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=math.inf)
    # Its ranking suits prose. Among numbers, it can take UTF-8's minus sign for three letters of Windows-1252.
    text = max(texts, key=lambda one: one.encoding == "utf_8" and one.multi_byte_usage > 0)
    found = re.split(r"\r\n?|\n", str(text))
    if any("\0" in line or len(line) >= _LONGEST_LINE for line in found):
        raise UserError(f"{path}: not a text file of short lines. {cure}")
    return found


def _delimiter(line: str) -> str:
    bare = re.sub(r'".*?"|(?<=[,;])\s+', "", line).strip()
    return next((delimiter for delimiter in "\t;,|" if delimiter in bare), " ")


def cells(line: str) -> list[str]:
    """Cuts a line that stands alone."""
    return next(_parsed([line], _delimiter(line)))[1]


def _parsed(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row with the number of its last line, as a quoted cell may have several."""
    texts = (f"{line.expandtabs().strip() if delimiter == ' ' else line}\n" for line in lines)
    for row in (reader := csv.reader(texts, delimiter=delimiter, skipinitialspace=True)):
        found = [x.strip() if x.isascii() else " ".join(unicodedata.normalize("NFC", x).split()) for x in row]
        while len(found) > 1 and not found[-1]:
            found.pop()
        yield reader.line_num, found if len(row) > 1 or any(found) else []


def read(path: Path, cure: str) -> Table:
    """Cells are parted by whichever of tabs, semicolons, commas, bars and spaces most lines have."""
    found = lines(path, cure)
    comments = {n: Row(n, cells(x.lstrip("# \t"))) for n, x in enumerate(found, 1) if COMMENT.match(x)}
    found = ["" if n in comments else line for n, line in enumerate(found, 1)]
    votes = [_delimiter(line) for line in itertools.islice(filter(str.strip, found), _VOTERS)]
    delimiter, rows, last = max(reversed(votes), key=votes.count, default=","), [], 0
    try:
        for stop, row in _parsed(found, delimiter):
            if stop > last + 1 and "".join(found[last:stop]).count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            # A title, a line with another delimiter, or a row that a spreadsheet took for one cell.
            alone = len(filled := list(filter(None, row))) == 1 and (len(row) == 1 or " " in filled[0])
            if stop not in comments:
                rows.append(Row(last + 1, cells(" ".join(filled[0].splitlines())) if alone else row, alone))
            last = stop
    except csv.Error as error:
        raise UserError(f"{path}, line {last + 1}: {error}. Mend the line.") from error
    sampled = (_DECIMAL.fullmatch(cell) for row in rows for cell in row.cells)
    return Table(path, delimiter, rows, list(comments.values()), frozenset(x[1] for x in sampled if x))
