"""What a user points at in a picture: clicks on one object, boxes around some, or examples of many."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

from objectwise.data.errors import UserError

Rows = tuple[tuple[float, ...], ...]
_MOST_POINTS, _MOST_BOXES = 100, 1000
_TAKEN_NAMES = ("image", "count", "model")  # Columns of counts.csv.


@dataclasses.dataclass(frozen=True)
class Prompt:
    """Make one with `of`. Points are x and y, and boxes x, y, width and height, in pixels from 0."""

    points: Rows = ()
    not_points: Rows = ()
    boxes: Rows = ()
    like: Rows = ()
    names: tuple[str, ...] = ()  # One for each of `like`, or none.

    @classmethod
    def of(cls, points: Any = None, not_points: Any = None, boxes: Any = None, like: Any = None) -> Self | None:
        """`like` may map names to their boxes. Returns None if nothing is given."""
        if points is None and not_points is None and boxes is None and like is None:
            return None
        by_name = like if isinstance(like, Mapping) else {"": like}
        examples = [(str(name), box) for name, some in by_name.items() for box in _rows(some, "example", 4)]
        names = tuple(name for name, _ in examples)
        given = _rows(points, "point", 2), _rows(not_points, "point", 2), _rows(boxes, "box", 4)
        return cls(*given, tuple(box for _, box in examples), names if any(names) else ())

    def __post_init__(self) -> None:
        if self.not_points and not self.points:
            raise UserError("A point off the object corrects a point on it. Give that one too.")
        if sum(map(bool, (self.points, self.boxes, self.like))) != 1:
            raise UserError("Give one kind of prompt, and at least one of it: points, boxes or examples.")
        if len(self.points + self.not_points) > _MOST_POINTS or len(self.boxes + self.like) > _MOST_BOXES:
            raise UserError(f"A prompt has at most {_MOST_POINTS} points or {_MOST_BOXES} boxes.")
        if self.names and not all(self.names):
            raise UserError("Some examples have a name, and some have none. Name all of them, or none.")
        for name in set(self.names).intersection(_TAKEN_NAMES):
            raise UserError(f"The name {name} is a column of counts.csv already. Choose another.")

    def check(self, height: int, width: int) -> None:
        """A box may reach out of the picture, and is cut at its edges."""
        where = f"the picture, which is {width}×{height}. Pixels count from 0, and x comes first."
        for x, y in self.points + self.not_points:
            if not (0 <= x < width and 0 <= y < height):
                raise UserError(f"The point {_text((x, y))} is outside {where}")
        for box in self.boxes + self.like:
            spans = (box[0], box[2], width), (box[1], box[3], height)
            if any(round(start + length) <= round(start) for start, length, _ in spans):
                raise UserError(f"The box {_text(box)} has no area. Give x, y, width and height, in pixels.")
            if any(round(start + length) <= 0 or round(start) >= end for start, length, end in spans):
                raise UserError(f"The box {_text(box)} is outside {where}")


def _rows(rows: Any, kind: str, length: int) -> Rows:
    try:
        parsed = tuple(tuple(map(float, row)) for row in (() if rows is None else rows))
        if all(len(row) == length and all(math.isfinite(x) and abs(x) < 1e7 for x in row) for row in parsed):
            return parsed
    except (TypeError, ValueError):
        pass
    numbers = "x, y" if length == 2 else "x, y, width, height"
    raise UserError(f"Each {kind} needs {length} numbers of pixels. Give a list, as in [({numbers})].")


def _text(numbers: Iterable[float]) -> str:
    return ",".join(f"{number:g}" for number in numbers)
