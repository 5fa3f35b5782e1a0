"""Reads files of tracks. The format is recognised from the content; `docs/tracking.md` lists them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from objectwise.data.errors import UserError
from objectwise.data.readers import text

FORMATS = "MOTChallenge, KITTI tracking, UA-DETRAC, Stanford Drone, OTB or KTH"
_CURE = f"Give a file of {FORMATS} boxes."
_KTH_ACTIONS = ("boxing", "handclapping", "handwaving", "jogging", "running", "walking")
_FAR_CORNER = re.compile(r"\b(bb_?)?(x_?2|y_?2|x_?max|y_?max|right|bottom)\b", re.IGNORECASE)
_LARGEST = 1e7


class Sighting(NamedTuple):
    """Frames and pixels count from 0. `video` is empty unless the file is of several videos."""

    frame: int
    identity: int
    box: tuple[float, float, float, float]  # x, y, width, height.
    line: int
    video: str = ""


def read(path: Path) -> list[Sighting]:
    """Returns the boxes that the file does not mark as to be ignored, by frame and then identity."""
    if not path.is_file():
        raise UserError(f"{path}: no such file. {_CURE}")
    with path.open("rb") as file:
        is_xml = file.read(4096).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
    found: dict[tuple[str, int, int], Sighting] = {}
    for one in _detrac(path) if is_xml else _table(path):
        where = f"{path}, line {one.line}"
        if min(one.box[2:]) <= 0:
            raise UserError(f"{where}: the box is {one.box[2]:g}×{one.box[3]:g}, so it has no size. Mend or remove it.")
        earlier = found.setdefault((one.video, one.frame, one.identity), one)
        if earlier is not one:
            raise UserError(f"{where}: line {earlier.line} has the same identity in this frame. Remove one of them.")
    if not found:
        raise UserError(f"{path}: holds no boxes, or only ones that are marked to be ignored. {_CURE}")
    return [found[key] for key in sorted(found)]


def for_video(sightings: Sequence[Sighting], name: str) -> list[Sighting]:
    return [one for one in sightings if one.video in ("", name.removesuffix("_uncomp"))]


class _Row(NamedTuple):
    cells: Sequence[str]
    line: int
    path: Path

    def refusal(self, cause: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {cause}")

    def numbers(self, start: int, stop: int | None = None) -> list[float]:
        for cell in self.cells[start:stop]:
            if not abs(text.number(cell)) <= _LARGEST:
                raise self.refusal(f"{cell[:20]!r} is not a number within ±{_LARGEST:g}. Mend or remove the line.")
        return [text.number(cell) for cell in self.cells[start:stop]]

    def whole(self, index: int, name: str, lowest: int) -> int:
        (value,) = self.numbers(index, index + 1)
        if value < lowest or value != round(value):
            raise self.refusal(f"the {name} is {value:g}, but this format has whole numbers from {lowest}. Mend it.")
        return round(value)

    def between(self, index: int, origin: int = 0) -> tuple[float, float, float, float]:
        """Returns the box that the left, top, right and bottom from `index` make."""
        left, top, right, bottom = self.numbers(index, index + 4)
        return left - origin, top - origin, right - left, bottom - top

    def sized(self, index: int, origin: int) -> tuple[float, float, float, float]:
        left, top, width, height = self.numbers(index, index + 4)
        return left - origin, top - origin, width, height


def _table(path: Path) -> Iterator[Sighting]:
    heading, rows = text.table(path, _CURE)
    found = [_Row(cells, line, path) for line, cells in rows]
    if not found:
        return
    if any(len(row.cells) > 10 for row in found) and _is_kth(found[0]):
        yield from (one for row in found for one in _kth(row))
        return
    parse = _parser(found[0])
    if parse in (_mot, _otb) and _FAR_CORNER.search(heading):
        raise found[0].refusal("the heading names a far corner, but this format has a width and a height. Convert it.")
    for index, row in enumerate(found):
        if len(row.cells) != len(found[0].cells):
            raise row.refusal(
                f"has {len(row.cells)} values, but line {found[0].line} has {len(found[0].cells)}. Mend it."
            )
        yield from parse(row, index)


def _parser(row: _Row) -> Callable[[_Row, int], Iterable[Sighting]]:
    count, words = len(row.cells), [index for index, cell in enumerate(row.cells) if math.isnan(text.number(cell))]
    if count in (17, 18) and 2 in words:
        return _kitti
    if count == 10 and 9 in words:
        return _stanford_drone
    if count in (6, 7, 9, 10):
        return _mot
    if count == 4:
        return _otb
    cause = "could be a polygon or a cut MOTChallenge row" if count == 8 else "fit no known format"
    raise row.refusal(f"its {count} values {cause}. {_CURE}")


def _mot(row: _Row, index: int) -> Iterator[Sighting]:
    """MOT15's last three columns are a place in the world. Later years have two: the class and the visibility."""
    frame, identity, rest = row.whole(0, "frame", 1), row.whole(1, "identity", 0), row.numbers(6)
    if len(rest) == 3 and (rest[1] not in range(-1, 14) or not -1 <= rest[2] <= 1):
        raise row.refusal("has nine values, but the last two are not MOT16's class and visibility. Keep the first six.")
    if rest[:1] != [0] and (len(rest) != 3 or rest[1] in (1, -1)):
        yield Sighting(frame - 1, identity, row.sized(2, origin=1), row.line)


def _kitti(row: _Row, index: int) -> Iterator[Sighting]:
    if row.cells[2].lower() != "dontcare" and max(row.numbers(3, 5)) <= 1:  # Truncated, and occluded.
        yield Sighting(row.whole(0, "frame", 0), row.whole(1, "identity", 0), row.between(6), row.line)


def _stanford_drone(row: _Row, index: int) -> Iterator[Sighting]:
    if not row.whole(6, "lost flag", 0):
        yield Sighting(row.whole(5, "frame", 0), row.whole(0, "identity", 0), row.between(1), row.line)


def _otb(row: _Row, index: int) -> Iterator[Sighting]:
    yield Sighting(index, 1, row.sized(0, origin=1), row.line)


def _is_kth(row: _Row) -> bool:
    values = [text.number(cell) for cell in row.cells]
    return len(values) > 6 and values[2] in range(1, 7) and len(values) == 6 + 4 * (values[5] - values[4] + 1)


def _kth(row: _Row) -> Iterator[Sighting]:
    if not _is_kth(row):
        raise row.refusal("is not a KTH row of six values and then four for each of its frames. Mend it.")
    person, scenario, action, part, first = (row.whole(index, "number", 1) for index in range(5))
    video, values = f"person{person:02}_{_KTH_ACTIONS[action - 1]}_d{scenario}", row.numbers(6)
    for index in range(len(values) // 4):
        top, left, bottom, right = values[4 * index : 4 * index + 4]
        yield Sighting(first - 1 + index, part, (left, top, right - left, bottom - top), row.line, video)


def _detrac(path: Path) -> list[Sighting]:
    parser, found, opened = expat.ParserCreate(), list[Sighting](), list[tuple[str, dict[str, str]]]()

    def start(tag: str, own: dict[str, str]) -> None:
        above = dict(opened)
        opened.append((tag, own))
        if tag == "box" and above.keys() >= {"frame", "target"}:
            sides = (own.get(key, "") for key in ("left", "top", "width", "height"))
            row = _Row(
                [above["frame"].get("num", ""), above["target"].get("id", ""), *sides], parser.CurrentLineNumber, path
            )
            found.append(Sighting(row.whole(0, "frame", 1) - 1, row.whole(1, "identity", 0), row.sized(2, 0), row.line))

    def refuse_entities(*_: object) -> None:
        raise UserError(
            f"{path}, line {parser.CurrentLineNumber}: has a DOCTYPE, whose entities are not read. Remove it."
        )

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: opened.pop()
    parser.StartDoctypeDeclHandler = refuse_entities
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except (expat.ExpatError, LookupError) as error:
        raise UserError(f"{path}: not whole, well-formed XML ({error}). Copy it again.") from error
    return found
