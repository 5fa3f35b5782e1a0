"""Reads text files: a sentence or a number on each line, or a table as people and spreadsheets save it."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, FolderSource, Item, Source
from objectwise.data.readers import _tables, folders

_SUFFIXES = (".txt", ".csv", ".tsv")
LARGEST = 1e15  # Its square must fit in float32.


def sentences(path: Path, encode: Callable[[str, str], np.ndarray]) -> Source:
    """Returns `where` each line of a file, or of a folder's text files, is, and its `words`: `encode(line, where)`."""
    return _source(
        path, "sentence", lambda line, where: {"words": encode(line, where), "where": np.array(where)}, lines
    )


def numbers(path: Path) -> Source:
    """Returns the `value` [1] of each line of a file, or of a folder's text files. Titles and totals are skipped."""
    return _source(path, "number", _number, _between_titles_and_totals)


def _between_titles_and_totals(file: Path, cure: str) -> Iterator[tuple[int, str]]:
    found = list(itertools.dropwhile(lambda line: not _is_number(line[1]), lines(file, cure)))
    while found and _tables.TOTAL.match(found[-1][1]):
        line_number, line = found.pop()
        _tables.warn_of_skipped(file, _tables.Row(line_number, [line]))
    return iter(found)


def _is_number(cell: str) -> bool:
    return bool(_tables.LIKE_A_NUMBER.match(cell))


def _number(line: str, where: str) -> Example:
    cells = filter(None, _tables.cells(line))
    try:
        (value,) = (float(cell.replace("−", "-")) for cell in cells)
    except ValueError as error:
        cure = "Write one on each line, with a decimal point and no other separator."
        raise UserError(f"{where}: {line[:40]!r} is not one number. {cure}") from error
    if not abs(value) <= LARGEST:
        raise UserError(f"{where}: {line[:40]!r} is not a number within ±{LARGEST:g}. Remove it, or scale the data.")
    return {"value": np.array([value], np.float32)}


def _source(
    path: Path, kind: str, parse: Callable[[str, str], Example], read: Callable[[Path, str], Iterator[tuple[int, str]]]
) -> Source:
    cure = f"Give a text file with one {kind} on each line, or a folder of {', '.join(_SUFFIXES)} files."
    found, skipped = files_at(path)

    def items() -> Iterator[Item]:
        count = 0
        for file, name in found:
            for number, line in read(file, cure):
                load = functools.partial(parse, line, f"{file}, line {number}")
                yield Item(f"{name}, line {number}", f"{name}/{number}", load)
                count += 1
        if not count:
            raise UserError(f"{path}: holds no {kind}s. {cure}")

    next(items())  # Refuses an empty path now, before anything is written.
    return FolderSource(items, skipped)


def files_at(path: Path) -> tuple[list[tuple[Path, str]], list[str]]:
    """Returns a file, or a folder's text files, each with its name; and the names of the others, of which it warns."""
    if not path.is_dir():
        return [(path, path.name)], []
    named = [(file, file.relative_to(path).as_posix()) for file in folders.files(path)]
    skipped = [name for file, name in named if file.suffix.lower() not in _SUFFIXES]
    folders.warn_of_skipped(path, skipped, f"text ({', '.join(_SUFFIXES)})")
    return [(file, name) for file, name in named if file.suffix.lower() in _SUFFIXES], skipped


def lines(path: Path, cure: str, strip: str | None = None) -> Iterator[tuple[int, str]]:
    """Yields the lines that are not blank or comments, with their numbers."""
    for line_number, line in enumerate(_tables.lines(path, cure), 1):
        if re.search(r'[^\s,;"]', line) and not _tables.COMMENT.match(line):
            yield line_number, line.strip(strip)
