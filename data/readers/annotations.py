"""Reads files of tracks. The format is recognised from the content; `docs/tracking.md` lists them."""

import collections
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.readers import _box_tables, _tables
from objectwise.data.readers._box_tables import Entry
from objectwise.data.reading import DEFAULT, Reading

FORMATS = "MOTChallenge, KITTI tracking, UA-DETRAC, Stanford Drone, OTB, VOT, TLP or KTH"
_CURE = f"Give a file of {FORMATS} boxes."
_ONE_OF_SEVERAL = re.compile(r"groundtruth_rect\.(\d+)")  # OTB's name for the file of one of a video's objects.
_OTHER_CLASS = "of another class"
_LINES_NAMED = 3
_DISTRACTORS = ("2", "7", "8", "12")  # MOT16's person on a vehicle, static person, distractor and reflection.
_MOT20_DISTRACTORS = (*_DISTRACTORS, "6")  # A vehicle without a motor.


class Sighting(NamedTuple):
    """Frames and pixels count from 0. `video` is empty unless the file is of several videos."""

    frame: int
    identity: int
    box: tuple[float, float, float, float]  # x, y, width, height.
    line: int
    video: str = ""


class SetAside(NamedTuple):
    """A box that is not scored. MOTChallenge does not count a track on a distractor, such as a reflection, as false."""

    frame: int
    box: tuple[float, float, float, float]
    is_distractor: bool


def read(
    path: Path, reading: Reading = DEFAULT, video_name: str = "", count_frames: Callable[[], int] = lambda: 0
) -> list[Sighting]:
    """Returns the boxes that `read_all` keeps."""
    return read_all(path, reading, video_name, count_frames)[0]


def read_all(
    path: Path, reading: Reading = DEFAULT, video_name: str = "", count_frames: Callable[[], int] = lambda: 0
) -> tuple[list[Sighting], list[SetAside]]:
    """Returns the boxes by frame and then identity, and those that are left out, of which it warns.

    Args:
        path: a table, or UA-DETRAC's XML.
        reading: which classes to keep, and at which frame rows start that do not name theirs.
        video_name, count_frames: the video that such rows are of, and a function for its length if that is known.
    """
    if not path.is_file():
        raise UserError(f"{path}: no such file. {_CURE}")
    with path.open("rb") as file:
        start = file.read(4096).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    # MOTChallenge writes its headings as <frame>, <id>, and so on.
    is_xml, count_frames = (
        start.startswith(b"<") and not re.match(rb"<frame>\s*[,;\t]", start),
        functools.cache(count_frames),
    )
    entries, turns = (_detrac(path), 0) if is_xml else _box_tables.read(path, _CURE, count_frames)
    shift = _first_frame(path, turns, count_frames(), reading.first_frame_of(video_name)) - 1 if turns else 0
    numbered = _ONE_OF_SEVERAL.fullmatch(path.stem) if turns else None
    found: dict[tuple[str, int, int], Sighting] = {}
    kept, left_out = _kept_and_left_out(path, entries, reading)
    for entry in kept:
        one = Sighting(entry.frame + shift, int(numbered[1]) if numbered else entry.identity, *entry[2:5])
        where = f"{path}, line {one.line}"
        if min(one.box[2:]) <= 0:
            raise UserError(f"{where}: the box is {one.box[2]:g}×{one.box[3]:g}, so it has no size. Mend or remove it.")
        earlier = found.setdefault((one.video, one.frame, one.identity), one)
        if earlier is not one:
            raise UserError(f"{where}: line {earlier.line} has the same identity in this frame. Remove one of them.")
    if not found:
        raise UserError(f"{path}: holds no boxes, or only ones that are left out. {_CURE}")
    if all(max(map(abs, one.box)) <= 1.5 and min(one.box[2:]) < 1 for one in found.values()):
        raise _box_tables.shares_refusal(path)
    distractors = _MOT20_DISTRACTORS if video_name.startswith("MOT20") else _DISTRACTORS
    set_aside = [
        SetAside(entry.frame + shift, entry.box, not entry.is_usual_class and entry.object_class in distractors)
        for entry in left_out
        if min(entry.box[2:]) > 0
    ]
    return [found[key] for key in sorted(found)], set_aside


def for_video(sightings: Sequence[Sighting], name: str) -> list[Sighting]:
    return [one for one in sightings if one.video in ("", name.removesuffix("_uncomp"))]


def _first_frame(path: Path, rows: int, frames: int, asked: int | None) -> int:
    """Returns the frame, from 1, of the first of rows that are of each frame in turn."""
    if rows == frames:  # So that a setting for one video, or one that was stored with a model, harms no other.
        if asked and asked > 1:
            logging.warning("%s: has a row for every frame, so --config.first_box_frame does not apply.", path)
        return 1
    if asked and frames and asked + rows - 1 > frames:
        raise UserError(
            f"{path}: from frame {asked}, its {rows} rows pass the video's {frames} frames. "
            "Lower --config.first_box_frame."
        )
    if not asked and 1 < rows < frames:
        logging.warning(
            "%s: has %d rows for %d frames, and they are taken to start at frame 1. If they start later, set "
            "--config.first_box_frame: with %d, they end at the last frame.",
            *(path, rows, frames, frames - rows + 1),
        )
    elif rows > frames > 0:
        logging.warning("%s: has %d rows, but its video has only %d frames. Is it whole?", path, rows, frames)
    return asked or 1


def _kept_and_left_out(path: Path, entries: Sequence[Entry], reading: Reading) -> tuple[list[Entry], list[Entry]]:
    named = {name.strip().lower() for name in str(reading.box_classes).split(",")} - {""}
    by_reason = collections.defaultdict(list)
    for entry in entries:
        is_named = entry.object_class.lower() in named
        wanted = is_named or "all" in named or not entry.object_class if named else entry.is_usual_class
        # MOT16 flags every row of the classes that it does not score.
        unflagged = is_named and not entry.is_usual_class and entry.left_out == _box_tables.FLAGGED
        by_reason["" if unflagged else entry.left_out or ("" if wanted else _OTHER_CLASS)].append(entry)
    kept = by_reason.pop("", [])
    if by_reason:
        reasons = "; ".join(_described(reason, some) for reason, some in by_reason.items())
        logging.warning("%s: %d of %d rows are left out: %s.", path, len(entries) - len(kept), len(entries), reasons)
    return kept, [entry for some in by_reason.values() for entry in some]


def _described(reason: str, entries: Sequence[Entry]) -> str:
    lines = ", ".join(str(entry.line) for entry in entries[:_LINES_NAMED]) + ", …" * (len(entries) > _LINES_NAMED)
    lines = f"(line{'s' * (len(entries) > 1)} {lines})"
    if reason != _OTHER_CLASS:
        return f"{len(entries)} {reason} {lines}"
    classes = ", ".join(sorted({entry.object_class for entry in entries}))
    return f"{len(entries)} of class {classes} {lines}, which --config.box_classes=all or a list of classes would keep"


def _detrac(path: Path) -> list[Entry]:
    parser, found, opened = expat.ParserCreate(), list[Entry](), list[tuple[str, dict[str, str]]]()

    def start(tag: str, own: dict[str, str]) -> None:
        above = dict(opened)
        opened.append((tag, own))
        if tag == "box" and above.keys() >= {"frame", "target"}:
            sides = (own.get(key, "") for key in ("left", "top", "width", "height"))
            row = _tables.Row(
                parser.CurrentLineNumber, [above["frame"].get("num", ""), above["target"].get("id", ""), *sides]
            )
            cells = _box_tables.Cells(_tables.Table(path, "", [], []), row)
            left, top, width, height = map(cells.number, range(2, 6))
            found.append(
                Entry(
                    cells.whole(0, "frame", 1) - 1, cells.whole(1, "identity", 0), (left, top, width, height), row.line
                )
            )
        elif tag == "attribute" and "target" in above and found:
            found[-1] = found[-1]._replace(object_class=own.get("vehicle_type", ""))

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
