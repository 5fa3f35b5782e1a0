"""The formats of `--export` that have files for each picture."""

import json
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image

from objectwise.runner.reporting._coco import class_of
from objectwise.runner.reporting._polygons import polygon_of
from objectwise.runner.reporting.picture_files import encoded
from objectwise.runner.reporting.results import ObjectsResult

Files = Iterator[tuple[str, bytes]]  # Names below the format's folder, and contents.


def _imagej(result: ObjectsResult, stem: str) -> Files:
    yield f"{stem}.zip", result._roi_set()


def _cutouts(result: ObjectsResult, stem: str) -> Files:
    for found in result.objects:
        opaque = np.pad(result.image[found.window], [(0, 0), (0, 0), (0, 1)], constant_values=255)
        # Zeros, since a transparent pixel would still hold what the user meant to leave out.
        yield (
            f"{stem}/{found.identity}.png",
            encoded(Image.fromarray(opaque * np.asarray(found.cropped_mask)[..., None])),
        )


def _yolo(result: ObjectsResult, stem: str) -> Files:
    """YOLO finds a label by its picture's path, so the picture is copied, upright and in 8 bits."""
    height, width, channels = result.image.shape
    lines = []
    for found in result.objects:
        shares = (polygon_of(found) / (width, height)).clip(0, 1).ravel()
        lines.append(" ".join([str(class_of(found, result.class_names)), *(f"{share:.6f}" for share in shares)]))
    yield f"labels/{stem}.txt", "".join(f"{line}\n" for line in lines).encode()
    yield f"images/{stem}.png", encoded(Image.fromarray(result.image.repeat(3 // channels, axis=2)))


def yolo_data_set(classes: Sequence[str]) -> bytes:
    note, names = "# Put some pictures aside for val before you trust a score.", json.dumps(classes or ["object"])
    return f"{note}\ntrain: images\nval: images\nnames: {names}\n".encode()


OF_A_PICTURE: dict[str, Callable[[ObjectsResult, str], Files]] = {"imagej": _imagej, "cutouts": _cutouts, "yolo": _yolo}
