"""Writes the files that describe objects, a result at a time: `objects.jsonl`, `objects.csv` and `coco.json`."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from objectwise.data._csv import csv_bytes
from objectwise.data.example import Item
from objectwise.runner.reporting import _coco, _overlays, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import ObjectsResult

NAMES = ("objects.jsonl", "objects.csv", "coco.json", "overlays")
_COLUMNS = ("identity", "x", "y", "width", "height", "area", "score")


class ObjectFiles:
    def __init__(self, outputs: Outputs) -> None:
        self.outputs, self.images, self._annotations = outputs, dict[int, _coco.Entry](), 0

    def add(self, result: ObjectsResult, where: Mapping[str, Any], paths: Mapping[str, str]) -> None:
        """`where` has the input's `image`, or its `video` and `frame`. `paths` are those of its pictures."""
        self.outputs.write_row("objects.jsonl", {**where, **paths, **result.to_dict()})
        measures = ((x.identity, *(round(y, 2) for y in (*x.box, x.area)), round(x.score, 4)) for x in result.objects)
        self.outputs.write("objects.csv", csv_bytes([(*where.values(), *row) for row in measures]))
        name = where.get("image") or f"{where['video']}/{where['frame']:06}"
        image_id = self._new_id(PurePosixPath(name).stem if "image" in where else "")
        self.images[image_id] = _coco.image(result, image_id, name)
        for entry in _coco.annotations(result, image_id, self._annotations + 1):
            self.outputs.write("coco.json", b",\n"[not self._annotations :] + json.dumps(entry).encode())
            self._annotations += 1

    def add_still(self, result: ObjectsResult, item: Item, paths: Mapping[str, str] = {}) -> None:
        """Also writes its overlay, passes on its warnings, and shows it in the report."""
        paths = {**paths, "overlay": self.outputs.save_picture(f"overlays/{item.stem}.png", result.plot(), item)}
        if not paths["overlay"]:
            return
        self.add(result, {"image": item.name}, paths)
        self.outputs.doubt(item.name, result.warnings)
        if self.outputs.has_room:
            pictures = {"image": _overlays.resized(result.image), "objects": np.asarray(result._preview())}
            links = {f"full-size {role}": path for role, path in paths.items()}
            self.outputs.figures.append(report.Figure(f"{item.name}: {result._summary()}", pictures, links))

    def _new_id(self, stem: str) -> int:
        """A file that is named by a number, as COCO's are, has that id, so that its true annotations match."""
        wanted = int(stem) if stem.isdecimal() and len(stem) < 16 else len(self.images) + 1
        while wanted in self.images:
            wanted += 1
        return wanted


@contextlib.contextmanager
def object_files(outputs: Outputs, *where: str) -> Iterator[ObjectFiles]:
    """`outputs` must have the `NAMES`, and `where` are the first columns: `image`, or `video` and `frame`."""
    outputs.write("objects.csv", csv_bytes([(*where, *_COLUMNS)]))
    outputs.write("coco.json", b'{"annotations": [')  # First, so that they need not wait in memory.
    yield (written := ObjectFiles(outputs))
    rest = _coco.data_set(list(written.images.values()), [])
    del rest["annotations"]
    outputs.write("coco.json", f"\n], {json.dumps(rest)[1:]}\n".encode())
