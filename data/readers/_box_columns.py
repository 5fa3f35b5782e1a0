"""Says what each column of a table of boxes holds: from its heading, or else from the shape of a known format."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.readers._tables import number

Form = Literal["low high", "low size", "centre size", "high size", "corners"]


class Axis(NamedTuple):
    """The columns that give a box's extent across or down."""

    form: Form
    columns: tuple[int, ...]

    def start_and_size(self, values: Sequence[float]) -> tuple[float, float]:
        if self.form == "corners":
            return min(values), max(values) - min(values)
        first, second = values
        if self.form == "low high":
            return first, second - first
        return first - second * {"low size": 0, "centre size": 0.5, "high size": 1}[self.form], second


class Columns(NamedTuple):
    """A column is None if the table lacks it.

    Attributes:
        frame: without it, the rows are of each frame in turn.
        first_frame, first_pixel: what frames and pixels count from.
        flag: a row is to be ignored where this is 0.
        limits: a row is left out where one of these columns is above its limit, for the reason beside it.
        usual_classes: those that are kept by default. Empty means all.
    """

    name: str
    x: Axis
    y: Axis
    frame: int | None = None
    identity: int | None = None
    first_frame: int = 1
    first_pixel: int = 1
    flag: int | None = None
    limits: tuple[tuple[int, int, str], ...] = ()
    object_class: int | None = None
    usual_classes: tuple[str, ...] = ()


def _axes(form: Form, start: int) -> tuple[Axis, Axis]:
    return Axis(form, (start, start + 2)), Axis(form, (start + 1, start + 3))


_PEDESTRIANS = ("1", "-1")
_OTB = Columns("OTB", *_axes("low size", 0))
_VOT = Columns("VOT", Axis("corners", (0, 2, 4, 6)), Axis("corners", (1, 3, 5, 7)), first_pixel=0)
_TLP = Columns("TLP", *_axes("low size", 1), frame=0, limits=((5, 0, "marked as lost"),))
_MOT = Columns("MOTChallenge", *_axes("low size", 2), frame=0, identity=1)
_KITTI = Columns(
    "KITTI", *_axes("low high", 6), 0, 1, 0, 0, None, ((3, 1, "mostly truncated"), (4, 1, "mostly occluded")), 2
)
_DRONE = Columns("Stanford Drone", *_axes("low high", 1), 5, 0, 0, 0, None, ((6, 0, "marked as lost"),), 9)
_MOT_HEADING = ("frame", "id", "left", "top", "width", "height", "flag", "class", "visibility")


def by_shape(rows: Sequence[Sequence[str]]) -> Columns | None:
    """Returns the documented format that rows with boxes have, if any."""
    count, words = len(rows[0]), [index for index, cell in enumerate(rows[0]) if math.isnan(number(cell))]
    if count in (17, 18) and 2 in words:
        return _KITTI
    if count == 10 and 9 in words:
        return _DRONE
    if count == 6 and _is_tlp(rows):
        return _TLP
    if count == 8 and all(map(_is_turned_rectangle, rows)):
        return _VOT
    if count == 9:  # MOT15 ends with a place in the world. Later years end with the class and the visibility.
        return _MOT._replace(flag=6, object_class=7, usual_classes=_PEDESTRIANS)
    return {4: _OTB, 6: _MOT, 7: _MOT._replace(flag=6), 10: _MOT._replace(flag=6)}.get(count)


def _is_tlp(rows: Sequence[Sequence[str]]) -> bool:
    """Its last value is a flag, where a MOTChallenge row of six has a height."""
    return all(number(row[-1]) in (0, 1) for row in rows) and len({row[0] for row in rows}) == len(rows)


def _is_turned_rectangle(row: Sequence[str]) -> bool:
    """Tells VOT's corners from a MOTChallenge row that was cut short. Those of VOT 2014 were drawn freely."""
    if len(row) != 8:
        return True  # It is refused later, with its line.
    corners = np.array([number(cell.replace(",", ".")) for cell in row]).reshape(4, 2)
    sides = np.roll(corners, -1, axis=0) - corners
    turns = sides[:, 0] * np.roll(sides[:, 1], -1) - sides[:, 1] * np.roll(sides[:, 0], -1)
    parallel = np.hypot(*(sides[0] + sides[2])) < 0.15 * np.hypot(*sides.T).sum()
    return bool(parallel and ((turns > 0).all() or (turns < 0).all()))


_FILLERS = r"bounding|bbox|box|bb|rect(angle)?|roi|region|object|obj|target|pixels?|px|pos(ition)?|coord(inate)?s?"
_PARTS = {
    "low": r"min(imum)?|left|top|tl|lt|ul|(top|upper)left|lefttop|start|begin|from|low|b|corner|origin",
    "high": r"max(imum)?|right|bottom|br|rb|lr|(bottom|lower)right|rightbottom|end|stop|to|high",
    "centre": r"c|ctr|cent(er|re|roid)?|mid(dle|point)?",
    "size": r"size|extent|len(gth)?|d",
}
_WITHOUT_AXIS = {
    "x": {"low": "left|l", "high": "right|r", "size": "width|w"},
    "y": {"low": "top|upper|t", "high": "bottom|lower|b", "size": "height|h"},
}
_NUMBERED = r"(id|no|nr|num|number|idx|index)?"
_OTHERS = {
    "frame": rf"(frame|slice){_NUMBERED}|f|fid",
    "identity": rf"(track|tracker|tracklet|object|obj|target|instance|person|particle){_NUMBERED}|identity|tid",
    "id": r"id",
    "flag": r"conf(idence)?|score|flag|active|valid|consider|visible|present|exists?",
    "lost": r"(is)?(lost|absent|outside|outofview)",
    "class": r"(class|cls|category|label|type)(id|name)?",
    "visibility": r"vis(ibility)?(ratio)?",
    "time": r"time(stamp)?(ms|s)?|sec(ond)?s?|ms",
}


def _simplified(heading: str) -> str:
    """Makes `xmin` of "X_Min (px)"."""
    return re.sub(r"[\W_]", "", re.sub(r"(?<=\w)\s*[(\[](?![xy][)\]]).*", "", heading.lower()))


def _axis(names: Sequence[str], letter: str) -> tuple[Axis | None, set[str]]:
    """Returns the columns for x or y, and which parts of a box the names speak of."""
    names = [re.sub(_FILLERS, "", name) for name in names]
    either = f"({letter}|{'col(umn)?' if letter == 'x' else 'row'})"

    def first(pattern: str) -> int | None:
        return next((index for index, name in enumerate(names) if re.fullmatch(pattern, name)), None)

    found = {
        part: first(f"{either}({words})|({words}){either}|{_WITHOUT_AXIS[letter].get(part, '(?!)')}")
        for part, words in _PARTS.items()
    }
    if letter == "y" and "l" not in names and found["low"] == first("t"):  # It is the time.
        found["low"] = None
    numbered = [index for digit in range(5) if (index := first(f"{letter}{digit}")) is not None]
    if len(numbered) == 4:
        return Axis("corners", tuple(numbered)), {"high"}
    at = {part: index for part, index in found.items() if index is not None}
    plain = [] if (index := first(letter)) is None or len(numbered) == 2 or "low" in at else [index]
    if "centre" not in at or "size" not in at:
        # Of x1 and x2, x0 and x1, or x and x2, the first is the near side.
        at = dict(zip(("low", "high")["low" in at :], plain + numbered, strict=False)) | at
    forms: tuple[Form, ...] = ("low high", "low size", "centre size", "high size")
    for form in forms:
        if set(parts := form.split()) <= at.keys():
            return Axis(form, tuple(at[part] for part in parts)), set(at)
    return None, set(at)


def by_heading(heading: Sequence[str], width: int, where: str) -> Columns | None:
    """Returns None unless the heading names a box. `width` is the number of values in the widest row."""
    names = list(map(_simplified, heading))
    (x, across), (y, down) = _axis(names, "x"), _axis(names, "y")
    if not (x and y):
        if across & down & {"high", "centre"}:
            raise UserError(f"{where}: names only a part of a box. Give two corners, or a width and a height too.")
        return None
    box = sorted(x.columns + y.columns)
    if any("%" in heading[index] for index in box):
        raise UserError(f"{where}: the values are percentages of the frame. Give them in pixels.")
    if box == [2, 3, 4, 5] and len(names) < width and width in (7, 9, 10):  # MOTChallenge's, named only in part.
        names += _MOT_HEADING[len(names) : 9 if width == 9 else 7]
    elif len(names) < width:
        raise UserError(f"{where}: has {len(names)} headings for rows of {width} values. Give each column one.")
    at = {
        role: index
        for role, pattern in _OTHERS.items()
        for index, name in reversed(list(enumerate(names)))
        if re.fullmatch(pattern, name)
    }
    frame, identity = at.get("frame"), at.get("identity", at.get("id"))
    unknown = [index for index, name in enumerate(names) if name and index not in (*box, *at.values())]
    if box == [2, 3, 4, 5]:  # Where MOTChallenge has them, a frame and an identity may be named in any language.
        frame = 0 if frame is None and 0 in unknown else frame
        identity = 1 if identity is None and frame == 0 and 1 in unknown else identity
    if frame is None and unknown:
        raise UserError(
            f"{where}: no column is called frame. Rename the one that counts frames or, if the rows are of each frame "
            f"in turn, remove the column {heading[unknown[0]]!r}."
        )
    return Columns(
        "headed",
        *(x, y, frame, identity),
        flag=at.get("flag"),
        limits=((at["lost"], 0, "marked as lost"),) if "lost" in at else (),
        object_class=at.get("class"),
        usual_classes=_PEDESTRIANS if (at.get("class"), at.get("visibility"), width) == (7, 8, 9) else (),
    )
