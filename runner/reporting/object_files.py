"""Writes the files that describe objects, a result at a time: `objects.jsonl`, `objects.csv` and `coco.json`."""

import contextlib
import itertools
import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import IO, Any

import numpy as np

from objectwise.data.csv_writing import csv_bytes
from objectwise.data.example import Item
from objectwise.data.readers.video import Video
from objectwise.runner.reporting import _coco, overlays, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import ObjectsResult

NAMES = ("objects.jsonl", "objects.csv", "coco.json", "overlays")
_COLUMNS = ("identity", "x", "y", "width", "height", "area", "score")
_PAGE = re.compile(r"(.+), page (\d+)")


class ObjectFiles:
    """Make one with `object_files`.

    Attributes:
        images: COCO's entry for each still and frame so far. Its `id` is its position until all names are known.
    """

    def __init__(self, outputs: Outputs, where: Sequence[str], annotations: IO[str]) -> None:
        self.outputs, self.images = outputs, list[_coco.Entry]()
        self._where, self._annotations, self._numbers = where, annotations, dict[int, int]()
        outputs.write("objects.csv", csv_bytes([(*where, *_COLUMNS)]))

    def add_frame(self, result: ObjectsResult, video: Video, index: int, paths: Mapping[str, str]) -> None:
        """`paths` are those of its pictures."""
        file = (
            {"file_name": video.frame_files[index]} if video.frame_files else {"file_name": video.name, "frame": index}
        )
        self._add(result, {"video": video.name, "frame": index}, paths, file)

    def add_still(self, result: ObjectsResult, item: Item, paths: Mapping[str, str] = {}) -> None:
        """Also writes its overlay, passes on its warnings, and shows it in the report."""
        paths = {**paths, "overlay": self.outputs.save_picture(f"overlays/{item.stem}.png", result.plot(), item)}
        if not paths["overlay"]:
            return
        page, stem = _PAGE.fullmatch(item.name), PurePosixPath(item.name).stem
        if not page and stem.isdecimal() and len(stem) < 16:
            self._numbers.setdefault(int(stem), len(self.images))
        file = {"file_name": page[1], "frame": int(page[2]) - 1} if page else {"file_name": item.name}
        self._add(result, {"image": item.name}, paths, file)
        self.outputs.doubt(item.name, result.warnings)
        if self.outputs.has_room:
            pictures = {"image": overlays.resized(result.image), "objects": np.asarray(result._preview())}
            links = {f"full-size {role}": path for role, path in paths.items()}
            self.outputs.figures.append(report.Figure(f"{item.name}: {result._summary()}", pictures, links))

    def _add(
        self, result: ObjectsResult, where: Mapping[str, Any], paths: Mapping[str, str], file: _coco.Entry
    ) -> None:
        self.outputs.write_row("objects.jsonl", {**where, **paths, **result.to_dict()})
        place = [where.get(column, "") for column in self._where]
        measures = ((x.identity, *(round(y, 2) for y in (*x.box, x.area)), round(x.score, 4)) for x in result.objects)
        self.outputs.write("objects.csv", csv_bytes([(*place, *row) for row in measures]))
        position = len(self.images)
        self._annotations.writelines(f"{json.dumps(x)}\n" for x in _coco.annotations(result.objects, position))
        self.images.append(_coco.image(result.image, position, "") | file)

    def write_coco(self) -> None:
        ids = self._image_ids()
        self.outputs.write("coco.json", b'{"annotations": [')
        self._annotations.seek(0)
        for number, entry in enumerate(map(json.loads, self._annotations), 1):
            entry |= {"id": number, "image_id": ids[entry["image_id"]]}
            self.outputs.write("coco.json", (b",\n" if number > 1 else b"\n") + json.dumps(entry).encode())
        rest = _coco.data_set([entry | {"id": ids[entry["id"]]} for entry in self.images], [])
        del rest["annotations"]
        self.outputs.write("coco.json", f"\n], {json.dumps(rest)[1:]}\n".encode())

    def _image_ids(self) -> dict[int, int]:
        """A file that is named by a number, as COCO's are, has that id, so that its true annotations match."""
        ids, last = {position: number for number, position in self._numbers.items()}, 0
        for position in range(len(self.images)):
            if position not in ids:
                last = next(x for x in itertools.count(max(last, position) + 1) if x not in self._numbers)
                ids[position] = last
        return ids


@contextlib.contextmanager
def object_files(outputs: Outputs, *where: str) -> Iterator[ObjectFiles]:
    """`outputs` must have the `NAMES`, and `where` are the first columns: `image`, `video` and `frame`, or all."""
    with tempfile.TemporaryFile("w+", dir=outputs.folder) as annotations:  # So that they need not wait in memory.
        yield (written := ObjectFiles(outputs, where, annotations))
        written.write_coco()
