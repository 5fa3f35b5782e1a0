"""Writes the files that describe objects, a result at a time: `objects.jsonl`, the tables, `coco.json` and exports."""

import contextlib
import itertools
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import IO, Any

import numpy as np

from objectwise.data.example import Item
from objectwise.data.readers.video import Video
from objectwise.runner.reporting import _coco, _exports, report
from objectwise.runner.reporting._coco_file import GrowingCoco
from objectwise.runner.reporting._sizes import Sizes
from objectwise.runner.reporting._tables import GrowingTable
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import ObjectsResult

NAMES = ("objects.jsonl", "objects.csv", "counts.csv", "coco.json", "overlays")
LISTED = "objects.jsonl, objects.csv, counts.csv and coco.json"
_POLYGONS = "polygons.coco.json"
_PAGE = re.compile(r"(.+), page (\d+)")


class ObjectFiles:
    """Make one with `object_files`.

    Attributes:
        images: COCO's entry for each still and frame so far. Its `id` is its position until all names are known.
        sizes: of all objects so far.
    """

    def __init__(
        self, outputs: Outputs, where: Sequence[str], exports: Sequence[str], temporary_file: Callable[[], IO[str]]
    ) -> None:
        self.outputs, self.images, self.sizes = outputs, list[_coco.Entry](), Sizes()
        self._exports, self._numbers = exports, dict[int, int]()
        self._classes: tuple[str, ...] = ()
        self._cocos = {x: GrowingCoco(temporary_file()) for x in names(exports) if x.endswith("coco.json")}
        self._objects, self._counts = GrowingTable(temporary_file(), where), GrowingTable(temporary_file(), where)
        # The headings, in case no input can be read.
        self._objects.add({}, ObjectsResult(image=np.zeros(0), objects=[])._columns())
        self._counts.add({}, {"count": []})

    def add_frame(self, result: ObjectsResult, video: Video, index: int, paths: Mapping[str, str]) -> None:
        """`paths` are those of its pictures."""
        file = (
            {"file_name": video.frame_files[index]} if video.frame_files else {"file_name": video.name, "frame": index}
        )
        paths = {**paths, **self._export(result, f"{video.stem}/{index:06}")}
        self._add(result, {"video": video.name, "frame": index}, paths, file)

    def add_still(self, result: ObjectsResult, item: Item, paths: Mapping[str, str] = {}) -> None:
        """Also writes its overlay, passes on its warnings, and shows it in the report."""
        paths = {**paths, "overlay": self.outputs.save_picture(f"overlays/{item.stem}.png", result.plot(), item)}
        if not paths["overlay"]:
            return
        paths |= self._export(result, item.stem)
        page, stem = _PAGE.fullmatch(item.name), PurePosixPath(item.name).stem
        if not page and stem.isdecimal() and len(stem) < 16:
            self._numbers.setdefault(int(stem), len(self.images))
        file = {"file_name": page[1], "frame": int(page[2]) - 1} if page else {"file_name": item.name}
        self._add(result, {"image": item.name}, paths, file)
        self.outputs.doubt(item.name, result.warnings)
        if self.outputs.has_room:
            links = {role if role in self._exports else f"full-size {role}": path for role, path in paths.items()}
            self.outputs.figures.append(report.Figure(f"{item.name}: {result._summary()}", result._figure(), links))

    def _export(self, result: ObjectsResult, stem: str) -> dict[str, str]:
        """Returns where each format has this picture: in its first file, or for cut-outs in a folder."""
        places = dict[str, str]()
        for kind in filter(_exports.OF_A_PICTURE.__contains__, self._exports):
            for name, content in _exports.OF_A_PICTURE[kind](result, stem):
                with self.outputs.files.writing(f"{kind}/{name}") as new:
                    new.path.write_bytes(content)
                places.setdefault(kind, f"{kind}/{stem}" if kind == "cutouts" else new.name)
        return places

    def _add(
        self, result: ObjectsResult, where: Mapping[str, Any], paths: Mapping[str, str], file: _coco.Entry
    ) -> None:
        self.outputs.write_row("objects.jsonl", {**where, **paths, **result.to_dict()})
        self._objects.add(where, columns := result._columns())
        row = {"count": result.count, **result.counts} | ({"model": result.model} if result.model else {})
        self._counts.add(where, {name: [value] for name, value in row.items()})
        self._classes = result.class_names
        self.sizes.add(columns)
        position = len(self.images)
        for name, coco in self._cocos.items():
            coco.add(_coco.annotations(result.objects, position, result.class_names, polygons=name == _POLYGONS))
        self.images.append(_coco.image(result.image, position, "") | file)

    def finish(self) -> None:
        for name, table in (("objects.csv", self._objects), ("counts.csv", self._counts)):
            for content in table.content():
                self.outputs.write(name, content)
        ids = self._image_ids()
        for name, coco in self._cocos.items():
            for content in coco.content([entry | {"id": ids[entry["id"]]} for entry in self.images], self._classes):
                self.outputs.write(name, content)
        if "yolo" in self._exports:
            self.outputs.files.write("yolo/data.yaml", _exports.yolo_data_set(self._classes))

    def _image_ids(self) -> dict[int, int]:
        """A file that is named by a number, as COCO's are, has that id, so that its true annotations match."""
        ids, last = {position: number for number, position in self._numbers.items()}, 0
        for position in range(len(self.images)):
            if position not in ids:
                last = next(x for x in itertools.count(max(last, position) + 1) if x not in self._numbers)
                ids[position] = last
        return ids


def names(exports: Sequence[str]) -> tuple[str, ...]:
    """Returns the files and folders that are written, with those of some of `MaskConfig.export_formats`."""
    return (*NAMES, *(_POLYGONS if kind == "polygons" else kind for kind in exports))


@contextlib.contextmanager
def object_files(outputs: Outputs, *where: str, exports: Sequence[str] = ()) -> Iterator[ObjectFiles]:
    """Writes the files, and begins the report with the objects' sizes.

    Args:
        outputs: must have the `names(exports)`.
        *where: the first columns: `image`, `video` and `frame`, or all.
        exports: further formats.
    """
    with contextlib.ExitStack() as opened:

        def temporary_file() -> IO[str]:  # So that rows need not wait in memory.
            return opened.enter_context(tempfile.TemporaryFile("w+", dir=outputs.folder))

        yield (written := ObjectFiles(outputs, where, exports, temporary_file))
        written.finish()
    outputs.sections[:0] = written.sizes.sections()
