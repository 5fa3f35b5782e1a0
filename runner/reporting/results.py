"""What a model finds in one input. `predict` writes these, and Python's interface returns them."""

import abc
import dataclasses
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from objectwise.data.csv_writing import csv_bytes
from objectwise.data.errors import UserError
from objectwise.runner.reporting import _coco, overlays, saving
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.reporting.picture_files import encoded, suffix_of
from objectwise.runner.reporting.predicting import rounded

_BOX_COLUMNS = ("x", "y", "width", "height")
_PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP", ".tif": "TIFF"}


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Result(abc.ABC):
    """What a model found in one input. It can plot and save itself.

    Attributes:
        name: the input's file, or its position among the inputs.
        warnings: reasons to doubt the result, each with what to try.
    """

    name: str = "000000"
    warnings: list[str] = dataclasses.field(default_factory=list)

    @abc.abstractmethod
    def plot(self, side: int | None = None) -> Image.Image:
        """Returns an RGB picture of the result: at the input's size, or with a longer side of `side` pixels."""

    @abc.abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Returns plain values: those in the input's line of what `predict` writes."""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes `plot` to a picture's path or `to_dict` to a `.json` path. A folder gets both, and any mask.

        A result with objects also writes its `table` to a `.csv` path, and ImageJ's ROI set to a `.zip` path.

        In a folder, the files are named after the input, and numbered if another result has that name. A path that
        `save` did not write, or that has changed since, is kept: the result goes beside it, with a warning.

        Returns:
            The folder, or the file that was written.
        """
        path = Path(path).expanduser()
        is_folder = path.is_dir() or not path.suffix
        writers = self._file_writers()
        if not (is_folder or path.suffix.lower() in (*writers, *_PICTURE_FORMATS)):
            raise UserError(
                f"{path}: give a folder, or a name that ends in {', '.join([*writers, *_PICTURE_FORMATS])}."
            )
        if is_folder:  # The input's own suffix stays, so that a.jpg and a.png differ.
            pictures = {f".{role}{suffix_of(x)}": encoded(x) for role, x in self._pictures().items()}
            saving.save_in(path, self.name, {".json": self._json()} | pictures)
            return path
        if path.suffix.lower() in writers:
            return saving.save_as(path, writers[path.suffix.lower()]())
        return saving.save_as(path, encoded(self.plot(), _PICTURE_FORMATS[path.suffix.lower()]))

    def _file_writers(self) -> dict[str, Callable[[], bytes]]:
        """By suffix, the files other than pictures that `save` writes."""
        return {".json": self._json}

    def _json(self) -> bytes:
        return json.dumps({"name": self.name} | self.to_dict(), indent=2).encode() + b"\n"

    def _pictures(self) -> dict[str, Image.Image]:
        return {"plot": self.plot()}

    def _summary(self) -> str:
        return ""

    def _preview(self) -> Image.Image:
        """Returns the plot at a size that suits a page."""
        return self.plot(overlays.PAGE_SIDE)

    def _repr_png_(self) -> bytes:
        return encoded(self._preview())

    def __repr__(self) -> str:
        head = ": ".join(filter(None, (self.name, self._summary())))
        return "\n  Warning: ".join([f"<{type(self).__name__} {head}>", *self.warnings])


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ObjectsResult(Result):
    """The objects in an `image`, which is uint8 [H,W,C]. The background is not among them.

    Attributes:
        model: the name of the model that found them, where one was chosen for each input. Otherwise it is empty.
        class_names: the names of a prompt's examples, if it had any. Each object's `label` is one of them.
        tracks: where a video's objects are found with no prompt, the boxes of `tracks.txt`. They leave out what never
            moves, and add what is hidden for a moment. Otherwise None.
        parents: the parent of each track that begins in this frame by division.
        camera: what was learned from a fixed camera's video, as the content of `camera.npz`. Otherwise empty.
    """

    image: np.ndarray
    objects: list[FoundObject]
    model: str = ""
    class_names: tuple[str, ...] = ()
    tracks: list[FoundObject] | None = None
    parents: dict[int, int] = dataclasses.field(default_factory=dict)
    camera: bytes = b""

    @property
    def count(self) -> int:
        return len(self.objects)

    @property
    def counts(self) -> dict[str, int]:
        """How many objects have each of the `class_names`."""
        return {name: sum(found.label == name for found in self.objects) for name in self.class_names}

    @property
    def boxes(self) -> np.ndarray:
        """The objects' x, y, width and height: [count,4]."""
        return np.array([found.box for found in self.objects], np.float32).reshape(-1, 4)

    def to_coco(self, image_id: int = 1) -> dict[str, Any]:
        """Returns a COCO data set of this one image, which `json.dump` and pycocotools take."""
        annotations = list(_coco.annotations(self.objects, image_id, self.class_names))
        return _coco.data_set([_coco.image(self.image, image_id, self.name)], annotations, self.class_names)

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each object, as in `objects.csv`. `pandas.DataFrame` takes them."""
        columns = self._columns()
        rows = zip(*columns.values(), strict=True)
        return [{"image": self.name} | dict(zip(columns, row, strict=True)) for row in rows]

    def plot(self, side: int | None = None) -> Image.Image:
        return overlays.with_boxes(self.image, self.objects, side)

    def to_dict(self) -> dict[str, Any]:
        height, width = self.image.shape[:2]
        model = {"model": self.model} if self.model else {}
        return model | {"width": width, "height": height, "count": self.count, "objects": self._entries()}

    def _columns(self) -> dict[str, list[Any]]:
        boxes = {name: [round(x.box[index], 2) for x in self.objects] for index, name in enumerate(_BOX_COLUMNS)}
        areas, scores = [round(x.area, 2) for x in self.objects], [round(x.score, 4) for x in self.objects]
        classes = {"class": [found.label for found in self.objects]} if self.class_names else {}
        return {"identity": [x.identity for x in self.objects], **boxes, "area": areas, "score": scores, **classes}

    def _file_writers(self) -> dict[str, Callable[[], bytes]]:
        return super()._file_writers() | {".csv": self._csv, ".zip": self._roi_set}

    def _csv(self) -> bytes:
        columns = self._columns()
        return csv_bytes([("image", *columns), *((self.name, *row) for row in zip(*columns.values(), strict=True))])

    def _roi_set(self) -> bytes:
        from objectwise.runner.reporting import _imagej  # Imports scikit-image.

        return _imagej.roi_set(self.objects)

    def _figure(self) -> dict[str, np.ndarray]:
        """Returns the pictures that a report shows, by caption."""
        preview = self._preview()
        return {"image": overlays.resized(self.image, max(preview.size)), "objects": np.asarray(preview)}

    def _entries(self) -> list[dict[str, Any]]:
        return [
            {
                "identity": found.identity,
                "box": rounded(np.array(found.box)),
                "score": round(found.score, 4),
                "vector": rounded(found.vector),
            }
            for found in self.objects
        ]

    def _summary(self) -> str:
        parts = [f"{self.count} object{'s' * (self.count != 1)}", *(f"{n} {name}" for name, n in self.counts.items())]
        return ", ".join(parts) + f", by {self.model}" * bool(self.model)


def boxes_result(
    image: np.ndarray,
    identities: Sequence[int],
    boxes: np.ndarray,
    scores: np.ndarray,
    vectors: np.ndarray | None = None,
) -> ObjectsResult:
    """Returns the result of a model that finds boxes [K,4]. `boxes_result(*tracked)` takes a `Tracked`."""
    objects = [
        FoundObject(int(identity), tuple(box.tolist()), float(box[2] * box[3]), float(score), vector)
        for identity, box, score, vector in zip(
            identities, boxes, scores, np.zeros((len(boxes), 0)) if vectors is None else vectors, strict=True
        )
    ]
    return ObjectsResult(image=image, objects=objects)
