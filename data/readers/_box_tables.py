"""Reads a table of boxes. Each row becomes an entry, even one that is to be left out."""

import collections
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.readers import _box_columns, _tables
from objectwise.data.readers._box_columns import Columns
from objectwise.data.readers._tables import Row, Table

Box = tuple[float, float, float, float]
ABSENT, FLAGGED = "without a box", "flagged to be ignored"
_KTH_ACTIONS = ("boxing", "handclapping", "handwaving", "jogging", "running", "walking")
_MISSING = re.compile(r"|-|[-+]?nan|#?n/?a|null|none", re.IGNORECASE)
_NUMERAL = re.compile(r"[-−+]?([\d.,]+(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_LARGEST = 1e7


class Entry(NamedTuple):
    """Frames and pixels count from 0. `left_out` says why the file itself sets the row aside, if it does."""

    frame: int
    identity: int
    box: Box
    line: int
    video: str = ""
    object_class: str = ""
    is_usual_class: bool = True
    left_out: str = ""


class Boxes(NamedTuple):
    """`turns` is the number of frames that the rows stand for, if they do not name their frames, and otherwise 0."""

    entries: list[Entry]
    turns: int = 0


class Cells(NamedTuple):
    table: Table
    row: Row

    def refusal(self, cause: str) -> UserError:
        return UserError(f"{self.table.path}, line {self.row.line}: {cause}")

    def text(self, index: int) -> str:
        return self.row.cells[index] if index < len(self.row.cells) else ""

    def number(self, index: int) -> float:
        cell = {"true": "1", "false": "0"}.get(self.text(index).lower(), self.text(index))
        where = f"{self.table.path}, line {self.row.line}: a value"
        if not abs(value := self.table.number(cell, where)) <= _LARGEST:
            raise self.refusal(f"{cell[:20]!r} is not a number within ±{_LARGEST:g}. Mend or remove the line.")
        return value

    def whole(self, index: int, name: str, lowest: int) -> int:
        if (value := self.number(index)) < lowest or value != round(value):
            raise self.refusal(f"the {name} is {value:g}, but this format has whole numbers from {lowest}. Mend it.")
        return round(value)


def read(path: Path, cure: str, count_frames: Callable[[], int]) -> Boxes:
    """`count_frames` returns the length of the video, or 0. It settles whether empty lines stand for frames."""
    table = _tables.read(path, cure)
    heading, headed, rows = _heading_and_rows(table)
    filled = [row for row in rows if not _is_absent(row.cells)]
    if not filled:
        return Boxes([])
    if not headed and any(len(row.cells) > 10 for row in filled) and _is_kth(filled[0]):
        return Boxes([entry for row in filled for entry in _kth(Cells(table, row))])
    columns = _chosen(table, filled, headed, cure)
    if heading and not headed:
        logging.warning("%s: the headings name no box, so the columns are taken to be %s's.", path, columns.name)
    if columns.frame is not None:
        return Boxes([_entry(Cells(table, row), columns) for row in filled])
    entries, turns = [], collections.Counter[int]()
    for row in _rows_of_frames(rows, count_frames) if columns.identity is None else filled:
        entry = _entry(Cells(table, row), columns)
        entries.append(entry._replace(frame=turns[entry.identity]))
        turns[entry.identity] += 1
    return Boxes(entries, max(turns.values()))


def _heading_and_rows(table: Table) -> tuple[Row | None, Columns | None, list[Row]]:
    start = next((index for index, row in enumerate(table.rows) if _is_data(row.cells)), None)
    if start is None:
        return None, None, []
    while start and any(above := table.rows[start - 1].cells) and _is_absent(above):  # Such as N/A.
        start -= 1
    titles = [row for row in table.rows[:start] if any(row.cells)]
    width = max(len(row.cells) for row in table.rows[start:] if _is_data(row.cells))
    comments = [row for row in table.comments if row.line < table.rows[start].line and len(row.cells) == width]
    heading, headed = _heading(table.path, [*comments, *titles], width)
    while start and table.rows[start - 1].cells == [""] and (heading or not titles):
        start -= 1
    return heading, headed, table.body(start, heading.cells if heading else ())


def _is_data(cells: Sequence[str]) -> bool:
    numerals = sum(bool(_NUMERAL.fullmatch(cell)) for cell in cells)
    return numerals >= 4 or (numerals >= 2 and 2 * numerals > sum(map(bool, cells)))


def _is_absent(cells: Sequence[str]) -> bool:
    return all(map(_MISSING.fullmatch, cells)) or {_tables.number(cell) for cell in cells} in ({0}, {-1})


def _heading(path: Path, candidates: Sequence[Row], width: int) -> tuple[Row | None, Columns | None]:
    """Returns the last row that names a box, or else the last that is as wide as the table. Others are titles."""
    for row in reversed(candidates):
        if columns := _box_columns.by_heading(row.cells, width, f"{path}, line {row.line}"):
            return row, columns
    return next((row for row in reversed(candidates) if len(row.cells) == width), None), None


def _chosen(table: Table, rows: list[Row], headed: Columns | None, cure: str) -> Columns:
    """Returns the columns that the heading names, unless a known format agrees with it and says more."""
    full = [row for row in rows if len(row.cells) >= 4] or rows
    shaped, first = _box_columns.by_shape([row.cells for row in full]), Cells(table, full[0])
    if headed and not (shaped and shaped.first_pixel == 0 and (shaped.x, shaped.y) == (headed.x, headed.y)):
        if headed.frame is None or all(_tables.number(Cells(table, row).text(headed.frame)) for row in rows):
            return headed
        logging.warning("%s: has a frame 0, so frames count from 0. Pixels are taken to count from 1.", table.path)
        return headed._replace(first_frame=0)
    count = len(first.row.cells)
    if count in (5, 6) and _are_shares([_tables.number(cell) for row in full for cell in row.cells[1:5]]):
        raise shares_refusal(table.path)  # YOLO's rows, which start with a class.
    if not shaped:
        cause = "are neither VOT's four corners nor a whole MOTChallenge row" if count == 8 else "fit no known format"
        raise first.refusal(f"its {count} values {cause}. Name the columns in a first row. {cure}")
    box = shaped.x.columns + shaped.y.columns
    for cells in (Cells(table, row) for row in rows):
        if len(cells.row.cells) != count and not _is_absent([cells.text(index) for index in box]):
            raise cells.refusal(f"has {len(cells.row.cells)} values, but line {first.row.line} has {count}. Mend it.")
        if shaped.usual_classes and cells.text(8) and not (cells.number(7) % 1 == 0 and abs(cells.number(8)) <= 1):
            raise cells.refusal(
                "has nine values, but the last two are not a class and a visibility. Keep the first six."
            )
    return shaped


def _are_shares(values: Sequence[float]) -> bool:
    return all(-0.5 <= value <= 1.5 for value in values) and any(value % 1 for value in values)


def shares_refusal(path: Path) -> UserError:
    return UserError(
        f"{path}: the values look like shares of the frame, as YOLO writes them. Give pixels: multiply them by the "
        "frame's width and height, and name the columns, as in frame,id,cx,cy,w,h."
    )


def _rows_of_frames(rows: list[Row], count_frames: Callable[[], int]) -> list[Row]:
    """An empty row is a frame without the object, unless the count of frames or even spacing shows it to be none."""
    with_values, with_cells = [row for row in rows if any(row.cells)], [row for row in rows if row.cells]
    rows = rows[: rows.index(with_cells[-1]) + 1]
    if len(with_values) == len(rows):
        return rows
    frames = count_frames()
    if counted := next((some for some in (with_values, with_cells, rows) if len(some) == frames), None):
        return counted
    rows, with_cells = (some[: some.index(with_values[-1]) + 1] for some in (rows, with_cells))
    return with_cells if rows[::2] == with_cells else rows


def _entry(cells: Cells, columns: Columns) -> Entry:
    kind = "" if columns.object_class is None else cells.text(columns.object_class)
    kind = f"{value:g}" if not math.isnan(value := _tables.number(kind)) else kind
    entry = Entry(
        0, 1, (0, 0, 0, 0), cells.row.line, "", kind, not columns.usual_classes or kind in columns.usual_classes
    )
    if kind.lower() == "dontcare":
        return entry._replace(left_out="marked DontCare")
    if columns.frame is not None:
        entry = entry._replace(frame=cells.whole(columns.frame, "frame", columns.first_frame) - columns.first_frame)
    if columns.identity is not None and (cells.text(columns.identity) or any(map(cells.text, columns.x.columns))):
        entry = entry._replace(identity=cells.whole(columns.identity, "identity", 0))
    if _is_absent(cells.row.cells) or _is_absent(
        [cells.text(index) for index in columns.x.columns + columns.y.columns]
    ):
        return entry._replace(left_out=ABSENT)
    (left, width), (top, height) = (
        axis.start_and_size(list(map(cells.number, axis.columns))) for axis in (columns.x, columns.y)
    )
    reasons = [reason for index, limit, reason in columns.limits if cells.text(index) and cells.number(index) > limit]
    reasons += [ABSENT] * (width == height == 0)
    reasons += [FLAGGED] * (
        columns.flag is not None and bool(cells.text(columns.flag)) and not cells.number(columns.flag)
    )
    box = left - columns.first_pixel, top - columns.first_pixel, width, height
    return entry._replace(box=box, left_out=reasons[0] if reasons else "")


def _is_kth(row: Row) -> bool:
    values = [_tables.number(cell) for cell in row.cells]
    return len(values) > 6 and values[2] in range(1, 7) and len(values) == 6 + 4 * (values[5] - values[4] + 1)


def _kth(cells: Cells) -> Iterator[Entry]:
    if not _is_kth(cells.row):
        raise cells.refusal("is not a KTH row of six values and then four for each of its frames. Mend it.")
    person, scenario, action, part, first = (cells.whole(index, "number", 1) for index in range(5))
    video = f"person{person:02}_{_KTH_ACTIONS[action - 1]}_d{scenario}"
    for frame, start in enumerate(range(6, len(cells.row.cells), 4), first - 1):
        top, left, bottom, right = map(cells.number, range(start, start + 4))
        yield Entry(frame, part, (left, top, right - left, bottom - top), cells.row.line, video)
