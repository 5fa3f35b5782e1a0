"""Reads sets of points from tables, as spreadsheets save them."""

import csv
import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import text

MOST_POINTS = 64  # The search for constellations needs memory for every triple of points.
_CURE = "Give a CSV file with the columns x and y, and perhaps scene and group, or a folder of such files."
_COLUMNS = ("x", "y", "scene", "group")
Row = tuple[int, dict[str, str]]  # A line's number, and its cells by column.


def source(path: Path) -> Source:
    """Returns each scene's `points` [M,2] in float64, their `presence`, their `lines`, and `groups` (-1: not given)."""

    def items() -> Iterator[Item]:
        count = 0
        for file, name in text.files_at(path):
            try:
                mark, scenes = _scenes(file)
            except UserError as error:
                if file == path:
                    raise
                count += 1
                yield Item(name, name, functools.partial(_refuse, error))
                continue
            for scene, rows in scenes.items():
                count += 1
                whole = f"{name}, scene {scene}" if scene else name
                yield Item(whole, whole, functools.partial(_example, file, rows, mark))
        if not count:
            raise UserError(f"{path}: holds no points. {_CURE}")

    next(items())  # Refuses an empty path now, before anything is written.
    return items


def padded(example: Example, count: int) -> Example:
    """Returns float32 `points` and `presence` for `count` places. Centring first keeps the digits of far-off points."""
    present, spare = example["presence"] > 0, count - len(example["presence"])
    points = example["points"] - example["points"][present].sum(axis=0) / max(present.sum(), 1)
    points = np.pad(points * present[:, None], [(0, spare), (0, 0)])
    return {"points": points.astype(np.float32), "presence": np.pad(example["presence"], (0, spare))}


def _refuse(error: UserError) -> Example:
    raise error


def _scenes(file: Path) -> tuple[str, dict[str, list[Row]]]:
    """Returns the mark between the cells, and the rows of each scene."""
    mark, names, scenes = "", list[str](), dict[str, list[Row]]()
    for number, line in text.lines(file, _CURE, strip=" \r\n"):
        where = f"{file}, line {number}"
        mark = mark or next((mark for mark in "\t;," if mark in re.sub('".*?"', "", line)), " ")
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True))]
        if not names:
            names, is_heading = _names(cells, where)
            if is_heading:
                continue
        if any(cells[len(names) :]):
            raise UserError(f"{where}: has more cells than the first row. Quote any cell that holds {mark!r}.")
        row = dict(zip(names, cells, strict=False))
        if "scene" in names and not row.get("scene"):
            raise UserError(f"{where}: has no scene. Name it in every row.")
        scenes.setdefault(row.get("scene", ""), []).append((number, row))
    if not scenes:
        raise UserError(f"{file}: holds no points. {_CURE}")
    return mark, scenes


def _names(cells: list[str], where: str) -> tuple[list[str], bool]:
    """Returns the columns' names from the first row, and whether that is a heading."""
    names = [re.sub(r"\s*[(\[].*", "", cell.lower()) for cell in cells]  # "X (mm)" is x.
    if twice := [name for name in _COLUMNS if names.count(name) > 1]:
        raise UserError(f"{where}: two columns are called {twice[0]}. Rename one.")
    if "x" in names and "y" in names:
        return names, True
    filled = list(filter(None, cells))
    if len(filled) != 2 or set(names) & set(_COLUMNS):
        raise UserError(f"{where}: cannot tell which columns are x and y. Name them in a first row.")
    axes = iter("xy")
    return [next(axes) if cell else "" for cell in cells], not any(map(text.LIKE_A_NUMBER.match, filled))


def _example(file: Path, rows: list[Row], mark: str) -> Example:
    if len(rows) > MOST_POINTS:
        raise UserError(
            f"{file}, line {rows[MOST_POINTS][0]}: a scene has more than {MOST_POINTS} points. "
            "Split it with a column called scene."
        )
    points = [[_coordinate(row.get(axis, ""), mark, f"{file}, line {n}: {axis}") for axis in "xy"] for n, row in rows]
    groups = [row.get("group", "") for _, row in rows]
    return {
        "points": np.array(points),
        "presence": np.ones(len(rows), np.float32),
        "lines": np.array([number for number, _ in rows]),
        "groups": np.array([groups.index(group) if group else -1 for group in groups]),
    }


def _coordinate(cell: str, mark: str, where: str) -> float:
    # Spreadsheets part cells with semicolons where the comma marks decimals.
    if mark != ";" and re.fullmatch(r"[-−+]?[1-9]\d{0,2},\d{3}", cell):
        raise UserError(f"{where} is {cell!r}, whose comma could mark decimals or thousands. Use a decimal point.")
    value = text.number(cell.replace(",", "."))
    if not abs(value) <= text.LARGEST or "_" in cell:
        raise UserError(f"{where} is {cell[:40]!r}, not a number within ±{text.LARGEST:g}. Correct or remove the row.")
    return value
