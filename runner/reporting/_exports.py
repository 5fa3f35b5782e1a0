"""The formats of `--export` that have files for each picture."""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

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
        yield f"{stem}/{found.identity}.png", encoded(Image.fromarray(opaque * np.atleast_3d(found.cropped_mask)))


def _yolo(result: ObjectsResult, stem: str) -> Files:
    """YOLO finds a label by its picture's path, so the picture is copied, upright and in 8 bits."""
    height, width, channels = result.image.shape
    shares = ((polygon_of(found) / (width, height)).clip(0, 1).ravel() for found in result.objects)
    lines = (" ".join(["0", *(f"{share:.6f}" for share in polygon)]) for polygon in shares)
    yield f"labels/{stem}.txt", "".join(f"{line}\n" for line in lines).encode()
    yield f"images/{stem}.png", encoded(Image.fromarray(result.image.repeat(3 // channels, axis=2)))


OF_A_PICTURE: dict[str, Callable[[ObjectsResult, str], Files]] = {"imagej": _imagej, "cutouts": _cutouts, "yolo": _yolo}
YOLO_DATA_SET = (
    b"# Put some pictures aside for val before you trust a score.\ntrain: images\nval: images\nnames: [object]\n"
)
