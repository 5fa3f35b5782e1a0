"""Reads text files: a sentence or a number on each line, or a table as people and spreadsheets save it."""

import codecs
import csv
import functools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.generators.grammar import Grammar
from objectwise.data.readers import folders

_SUFFIXES = (".txt", ".csv", ".tsv")
LARGEST = 1e15  # Its square must fit in float32.
_ONLY_A_NUMBER = re.compile(r"[-−+]?([\d.,]+(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
LIKE_A_NUMBER = re.compile(r"\W*(\d|nan$|inf$|infinity$|n/?a$|null$)", re.IGNORECASE)


def sentences(path: Path, grammar: Grammar) -> Source:
    """Returns the `words` of each line of a file, or of a folder's text files, and `where` it is."""
    return _source(
        path, "sentence", lambda line, where: {"words": grammar.encode(line, where), "where": np.array(where)}
    )


def numbers(path: Path) -> Source:
    """Returns the `value` [1] of each line of a file, or of a folder's text files. A first line may be a heading."""
    return _source(path, "number", _number, is_heading=lambda line: not LIKE_A_NUMBER.match(line))


def number(cell: str) -> float:
    """Returns NaN for anything but a number."""
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan


def table(path: Path, cure: str) -> tuple[str, list[tuple[int, list[str]]]]:
    """Returns the last line above the numbers, and each row's line number and cells.

    Cells are parted by tabs, semicolons, commas or spaces. Lines at the top that are mostly words are a heading.
    """
    heading, rows = "", list[tuple[int, list[str]]]()
    for line_number, line in lines(path, cure):
        mark = next((mark for mark in "\t;," if mark in line), " ")
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True))]
        if len(list(filter(None, cells))) == 1 and mark != " ":  # A spreadsheet that took the whole row for one cell.
            cells = "".join(cells).split()
        while cells and not cells[-1]:
            cells.pop()
        if not rows and 2 * sum(bool(_ONLY_A_NUMBER.fullmatch(cell)) for cell in cells) <= len(cells):
            heading = line
            continue
        if doubtful := next((cell for cell in cells if re.fullmatch(r"[-−+]?[\d.]+,[\d.,]+", cell)), None):
            raise UserError(
                f"{path}, line {line_number}: the comma in {doubtful!r} could mark decimals or thousands. "
                "Write numbers with a decimal point and no other separator."
            )
        rows.append((line_number, cells))
    return heading, rows


def _number(line: str, where: str) -> Example:
    cells = [cell.strip() for cell in next(csv.reader([re.sub("[;\t]", ",", line)])) if cell.strip()]
    try:
        (value,) = (float(cell.replace("−", "-")) for cell in cells)
    except ValueError as error:
        cure = "Write one on each line, with a decimal point and no other separator."
        raise UserError(f"{where}: {line[:40]!r} is not one number. {cure}") from error
    if not abs(value) <= LARGEST:
        raise UserError(f"{where}: {line[:40]!r} is not a number within ±{LARGEST:g}. Remove it, or scale the data.")
    return {"value": np.array([value], np.float32)}


def _source(
    path: Path, kind: str, parse: Callable[[str, str], Example], is_heading: Callable[[str], bool] | None = None
) -> Source:
    cure = f"Give a text file with one {kind} on each line, or a folder of {', '.join(_SUFFIXES)} files."
    found = files_at(path)

    def items() -> Iterator[Item]:
        count = 0
        for file, name in found:
            for index, (number, line) in enumerate(lines(file, cure)):
                if index or not (is_heading and is_heading(line)):
                    load = functools.partial(parse, line, f"{file}, line {number}")
                    yield Item(f"{name}, line {number}", f"{name}/{number}", load)
                    count += 1
        if not count:
            raise UserError(f"{path}: holds no {kind}s. {cure}")

    next(items())  # Refuses an empty path now, before anything is written.
    return items


def files_at(path: Path) -> list[tuple[Path, str]]:
    """Returns a file, or a folder's text files, each with its name."""
    if not path.is_dir():
        return [(path, path.name)]
    return [(x, x.relative_to(path).as_posix()) for x in folders.files(path) if x.suffix.lower() in _SUFFIXES]


def lines(path: Path, cure: str, strip: str | None = None) -> Iterator[tuple[int, str]]:
    """Yields the lines that are not blank or comments, with their numbers."""
    if not path.is_file():
        raise UserError(f"{path}: not a regular file. {cure}")
    with path.open("rb") as raw:
        wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    # A heading may be in any encoding. In a word or a number, a replaced character is refused later.
    with path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(100_000), ""), 1):
            if "\0" in line or len(line) == 100_000:
                raise UserError(f"{path}: not a text file of short lines. {cure}")
            if re.search(r'[^\s,;"]', line) and not re.match(r"\s*#(\s|$)|sep=.\s*$", line):
                yield number, line.strip(strip)
