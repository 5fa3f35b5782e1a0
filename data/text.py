"""Reads text files that have one example on each line: a sentence, or a number."""

import codecs
import csv
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from objectwise.data import folders
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.grammar import Grammar

_SUFFIXES = (".txt", ".csv", ".tsv")
_LARGEST = 1e15  # Its square must fit in float32.
_LIKE_A_NUMBER = re.compile(r"\W*(\d|nan$|inf$|infinity$|n/?a$|null$)", re.IGNORECASE)


def sentences(path: Path, grammar: Grammar) -> Source:
    """Returns the `words` of each line of a file, or of a folder's text files, and `where` it is."""
    return _source(
        path, "sentence", lambda line, where: {"words": grammar.encode(line, where), "where": np.array(where)}
    )


def numbers(path: Path) -> Source:
    """Returns the `value` [1] of each line of a file, or of a folder's text files. A first line may be a heading."""
    return _source(path, "number", _number, is_heading=lambda line: not _LIKE_A_NUMBER.match(line))


def _number(line: str, where: str) -> Example:
    cells = [cell.strip() for cell in next(csv.reader([re.sub("[;\t]", ",", line)])) if cell.strip()]
    try:
        (value,) = (float(cell.replace("−", "-")) for cell in cells)
    except ValueError as error:
        cure = "Write one on each line, with a decimal point and no other separator."
        raise UserError(f"{where}: {line[:40]!r} is not one number. {cure}") from error
    if not abs(value) <= _LARGEST:
        raise UserError(f"{where}: {line[:40]!r} is not a number within ±{_LARGEST:g}. Remove it, or scale the data.")
    return {"value": np.array([value], np.float32)}


def _source(
    path: Path, kind: str, parse: Callable[[str, str], Example], is_heading: Callable[[str], bool] | None = None
) -> Source:
    cure = f"Give a text file with one {kind} on each line, or a folder of {', '.join(_SUFFIXES)} files."
    found = [file for file in folders.files(path) if file.suffix.lower() in _SUFFIXES] if path.is_dir() else [path]

    def items() -> Iterator[Item]:
        count = 0
        for file in found:
            name = file.relative_to(path).as_posix() if path.is_dir() else file.name
            for index, (number, line) in enumerate(_lines(file, cure)):
                if index or not (is_heading and is_heading(line)):
                    load = functools.partial(parse, line, f"{file}, line {number}")
                    yield Item(f"{name}, line {number}", f"{name}/{number}", load)
                    count += 1
        if not count:
            raise UserError(f"{path}: holds no {kind}s. {cure}")

    next(items())  # Refuses an empty path now, before anything is written.
    return items


def _lines(path: Path, cure: str) -> Iterator[tuple[int, str]]:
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
                yield number, line.strip()
