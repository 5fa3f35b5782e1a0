"""Writes the files that describe objects, a result at a time: `objects.jsonl`, the tables, `coco.json` and exports."""

import contextlib
import itertools
import json
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import IO, Any

import numpy as np

from objectwise.data.example import Item
from objectwise.data.readers.video import Video
from objectwise.runner.reporting import _coco, report
from objectwise.runner.reporting._sizes import Sizes
from objectwise.runner.reporting._tables import GrowingTable
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import ObjectsResult

NAMES = ("objects.jsonl", "objects.csv", "counts.csv", "coco.json", "overlays")
LISTED = "objects.jsonl, objects.csv, counts.csv and coco.json"
# For each of `MaskConfig.export_formats`, the suffix of a picture's file in the folder of that name, and its content.
_EXPORTS = {"imagej": (".zip", ObjectsResult._roi_set)}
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
        self._exports, self._annotations, self._numbers = exports, temporary_file(), dict[int, int]()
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
            links = {role if role in _EXPORTS else f"full-size {role}": path for role, path in paths.items()}
            self.outputs.figures.append(report.Figure(f"{item.name}: {result._summary()}", result._figure(), links))

    def _export(self, result: ObjectsResult, stem: str) -> dict[str, str]:
        """Returns the name of each format's file."""
        names = {}
        for name in self._exports:
            suffix, content = _EXPORTS[name]
            with self.outputs.files.writing(f"{name}/{stem}{suffix}") as new:
                new.path.write_bytes(content(result))
            names[name] = new.name
        return names

    def _add(
        self, result: ObjectsResult, where: Mapping[str, Any], paths: Mapping[str, str], file: _coco.Entry
    ) -> None:
        self.outputs.write_row("objects.jsonl", {**where, **paths, **result.to_dict()})
        self._objects.add(where, columns := result._columns())
        self._counts.add(where, {"count": [result.count]} | ({"model": [result.model]} if result.model else {}))
        self.sizes.add(columns)
        position = len(self.images)
        self._annotations.writelines(f"{json.dumps(x)}\n" for x in _coco.annotations(result.objects, position))
        self.images.append(_coco.image(result.image, position, "") | file)

    def finish(self) -> None:
        for name, table in (("objects.csv", self._objects), ("counts.csv", self._counts)):
            for content in table.content():
                self.outputs.write(name, content)
        self._write_coco()

    def _write_coco(self) -> None:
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
def object_files(outputs: Outputs, *where: str, exports: Sequence[str] = ()) -> Iterator[ObjectFiles]:
    """Writes the files, and begins the report with the objects' sizes.

    Args:
        outputs: must have the `NAMES`, and the `exports`.
        *where: the first columns: `image`, `video` and `frame`, or all.
        exports: further formats.
    """
    with contextlib.ExitStack() as opened:

        def temporary_file() -> IO[str]:  # So that rows need not wait in memory.
            return opened.enter_context(tempfile.TemporaryFile("w+", dir=outputs.folder))

        yield (written := ObjectFiles(outputs, where, exports, temporary_file))
        written.finish()
    outputs.sections[:0] = written.sizes.sections()
