"""Reads a detector's boxes, in MOTChallenge's format: frame, identity, left, top, width, height and score."""

import collections
import math
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.readers import _tables

_CURE = "Give rows of frame, identity, left, top, width, height and score, as in MOTChallenge's det.txt."
_CORNER_NAMES = {"x2", "xmax", "right", "cx", "xcenter", "xbr"}


def read(path: Path) -> dict[int, np.ndarray]:
    """Returns rows of x, y, width, height and score, by frame. Both count from 0, and a missing score is 1."""
    if not path.is_file():
        raise UserError(f"{path}: no such file. {_CURE}")
    table = _tables.read(path, _CURE)
    has_number = [bool(row.cells) and not math.isnan(_tables.number(row.cells[0])) for row in table.rows]
    if not any(has_number):
        raise UserError(f"{path}: holds no boxes. {_CURE}")
    start = has_number.index(True)
    heading = next((row.cells for row in reversed(table.rows[:start]) if len(row.cells) >= 6), [])
    names = ["".join(filter(str.isalnum, name.lower())) for name in heading]
    if names and (_CORNER_NAMES & set(names) or "frame" not in names[0] or not names[4].endswith(("w", "width"))):
        raise UserError(f"{path}: its columns are {', '.join(heading[:7])}. {_CURE}")
    by_frame = collections.defaultdict(list)
    for row in (row for row in table.body(start, heading) if any(row.cells)):
        where = f"{path}, line {row.line}"
        values = [table.number(cell, where) for index, cell in enumerate(row.cells[:7]) if index != 1]
        if len(values) < 5 or not all(abs(x) < 1e7 for x in values) or values[0] < 0 or values[0] % 1:
            raise UserError(f"{where}: is not a box. {_CURE}")
        if min(values[3:5]) <= 0:
            raise UserError(f"{where}: the box has no area. {_CURE}")
        by_frame[int(values[0])].append([*values[1:], 1.0][:5])
    if max(np.max(rows, axis=0)[2:4].max() for rows in by_frame.values()) <= 1:
        raise UserError(f"{path}: its boxes are shares of the frame. Give them in pixels.")
    first = 0 if 0 in by_frame else 1
    return {frame - first: np.subtract(rows, (1, 1, 0, 0, 0)) for frame, rows in by_frame.items()}
