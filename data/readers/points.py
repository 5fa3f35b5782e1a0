"""Reads sets of points from tables, as spreadsheets save them."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, FolderSource, Item, Source
from objectwise.data.readers import _tables, text

MOST_POINTS = 64  # The search for constellations needs memory for every triple of points.
_CURE = "Give a CSV file with the columns x and y, and perhaps scene and group, or a folder of such files."
_COLUMNS = ("x", "y", "scene", "group")
_MOST_TITLES = 50
Row = tuple[int, dict[str, str]]  # A line's number, and its cells by column.


def source(path: Path) -> Source:
    """Returns each scene's `points` [M,2] in float64, their `presence`, their `lines`, and `groups` (-1: not given)."""
    found, skipped = text.files_at(path)

    def items() -> Iterator[Item]:
        count = 0
        for file, name in found:
            try:
                table, scenes = _scenes(file)
            except UserError as error:
                if file == path:
                    raise
                count += 1
                yield Item(name, name, functools.partial(_refuse, error))
                continue
            for scene, rows in scenes.items():
                count += 1
                whole = f"{name}, scene {scene}" if scene else name
                yield Item(whole, whole, functools.partial(_example, table, rows))
        if not count:
            raise UserError(f"{path}: holds no points. {_CURE}")

    next(items())  # Refuses an empty path now, before anything is written.
    return FolderSource(items, skipped)


def padded(example: Example, count: int, centred: bool = True) -> Example:
    """Returns float32 `points` and `presence` for `count` places. Centring first keeps the digits of far-off points."""
    present, spare = example["presence"] > 0, count - len(example["presence"])
    points = example["points"] - centred * example["points"][present].sum(axis=0) / max(present.sum(), 1)
    points = np.pad(points * present[:, None], [(0, spare), (0, 0)])
    return {"points": points.astype(np.float32), "presence": np.pad(example["presence"], (0, spare))}


def _refuse(error: UserError) -> Example:
    raise error


def _scenes(file: Path) -> tuple[_tables.Table, dict[str, list[Row]]]:
    """Returns the table, and the rows of each scene."""
    table, scenes = _tables.read(file, _CURE), dict[str, list[Row]]()
    names, rows = _names_and_rows(table)
    for number, cells, _ in rows:
        where = f"{file}, line {number}"
        if len(cells) > len(names):
            raise UserError(f"{where}: has more cells than the first row. Quote any that holds {table.delimiter!r}.")
        row = dict(zip(names, cells, strict=False))
        if any(cells) and "scene" in names and not row.get("scene"):
            raise UserError(f"{where}: has no scene. Name it in every row.")
        if any(cells):
            scenes.setdefault(row.get("scene", ""), []).append((number, row))
    if not scenes:
        raise UserError(f"{file}: holds no points. {_CURE}")
    return table, scenes


def _names_and_rows(table: _tables.Table) -> tuple[list[str], list[_tables.Row]]:
    """Returns the columns' names, and the rows below the titles and the heading."""
    below = next((i + 1 for i, row in enumerate(table.rows[:_MOST_TITLES]) if {"x", "y"} <= set(_names(row))), 0)
    start = next((i for i in range(below, len(table.rows)) if _is_data(table.rows[i], table.delimiter)), None)
    if start is None:
        return [], []
    first = table.rows[start]
    comments = [row for row in table.comments if row.line < first.line and len(row.cells) == len(first.cells)]
    above = [*comments, *table.rows[:start]]
    for row in reversed(above):
        if {"x", "y"} <= set(names := _names(row)):
            if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                raise UserError(f"{table.path}, line {row.line}: two columns are called {twice[0]}. Rename one.")
            return names, table.body(start, row.cells)
    unclear = [row for row in above if set(_names(row)) & set(_COLUMNS) and not row.was_one_cell]
    if unclear or sum(map(bool, first.cells)) != 2:
        line = (unclear or [first])[-1].line
        raise UserError(f"{table.path}, line {line}: cannot tell which columns are x and y. Name them in a first row.")
    axes = iter("xy")
    return [next(axes) if cell else "" for cell in first.cells], table.body(start)


def _names(row: _tables.Row) -> list[str]:
    return [re.sub(r"\s*[(\[].*", "", cell.lower()) for cell in row.cells]  # "X (mm)" is x.


def _is_data(row: _tables.Row, delimiter: str) -> bool:
    """A title, such as "Survey 2024", may have a number too."""
    numbers = [cell for cell in row.cells if _tables.LIKE_A_NUMBER.match(cell)]
    if row.was_one_cell:
        return len(numbers) == len(row.cells) > 1
    return len(numbers) > 1 or (bool(numbers) and delimiter != " " and not row.cells[0].endswith(":"))


def _example(table: _tables.Table, rows: list[Row]) -> Example:
    file = table.path
    if len(rows) > MOST_POINTS:
        raise UserError(
            f"{file}, line {rows[MOST_POINTS][0]}: a scene has more than {MOST_POINTS} points. "
            "Split it with a column called scene."
        )
    points = [[_coordinate(row.get(axis, ""), table, f"{file}, line {n}: {axis}") for axis in "xy"] for n, row in rows]
    groups = [row.get("group", "") for _, row in rows]
    return {
        "points": np.array(points),
        "presence": np.ones(len(rows), np.float32),
        "lines": np.array([number for number, _ in rows]),
        "groups": np.array([groups.index(group) if group else -1 for group in groups]),
    }


def _coordinate(cell: str, table: _tables.Table, where: str) -> float:
    if not abs(value := table.number(cell, where)) <= text.LARGEST:
        raise UserError(f"{where} is {cell[:40]!r}, not a number within ±{text.LARGEST:g}. Correct or remove the row.")
    return value
