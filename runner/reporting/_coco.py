"""Objects in COCO's format. There is a category for each class, or else one for all."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from objectwise.runner.reporting._polygons import polygon_of
from objectwise.runner.reporting.found_object import FoundObject

Entry = dict[str, Any]


def data_set(images: list[Entry], annotations: list[Entry], classes: Sequence[str]) -> Entry:
    categories = [{"id": n, "name": name, "supercategory": "object"} for n, name in enumerate(classes or ["object"], 1)]
    info = {"description": "Objects that an Objectwise model found"}
    return {"info": info, "licenses": [], "categories": categories, "images": images, "annotations": annotations}


def image(pixels: np.ndarray, image_id: int, file_name: str) -> Entry:
    height, width = pixels.shape[:2]
    return {"id": image_id, "file_name": file_name, "width": width, "height": height}


def annotations(
    objects: Iterable[FoundObject], image_id: int, classes: Sequence[str], polygons: bool = False
) -> Iterator[Entry]:
    for number, found in enumerate(objects, 1):
        entry = {
            "id": number,
            "image_id": image_id,
            "category_id": 1 + class_of(found, classes),
            "iscrowd": 0,
            "identity": found.identity,
        }
        measures = {"bbox": [round(x, 2) for x in found.box], "area": round(found.area, 2), "score": found.score}
        if found.cropped_mask is not None:
            measures["segmentation"] = [polygon_of(found).ravel().tolist()] if polygons else _run_lengths(found)
        yield entry | measures


def class_of(found: FoundObject, classes: Sequence[str]) -> int:
    return classes.index(found.label) if classes else 0


def _run_lengths(found: FoundObject) -> Entry:
    """Encodes the whole picture's mask, down each column in turn, from the pixels of the box alone."""
    from pycocotools import mask as coco_mask

    assert found.cropped_mask is not None
    (height, width), (rows, columns) = found._picture_size, found.window
    padded = np.zeros((columns.stop - columns.start, rows.stop - rows.start + 2), bool)
    padded[:, 1:-1] = found.cropped_mask.T
    column, row = np.nonzero(padded[:, 1:] != padded[:, :-1])
    changes = (column + columns.start) * height + row + rows.start
    if rows.stop - rows.start == height:  # A run may go on from the foot of one column to the head of the next.
        changes, repeats = np.unique(changes, return_counts=True)
        changes = changes[repeats == 1]
    bounds = np.concatenate([[0], changes[changes < height * width], [height * width]])
    runs = {"size": [height, width], "counts": bounds[1:] - bounds[:-1]}
    return runs | {"counts": coco_mask.frPyObjects(runs, height, width)["counts"].decode()}
