"""Objects in COCO's format. They have no classes, so there is one category."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from objectwise.runner.reporting.found_object import FoundObject

Entry = dict[str, Any]


def data_set(images: list[Entry], annotations: list[Entry]) -> Entry:
    categories = [{"id": 1, "name": "object", "supercategory": "object"}]
    info = {"description": "Objects that an Objectwise model found"}
    return {"info": info, "licenses": [], "categories": categories, "images": images, "annotations": annotations}


def image(pixels: np.ndarray, image_id: int, file_name: str) -> Entry:
    height, width = pixels.shape[:2]
    return {"id": image_id, "file_name": file_name, "width": width, "height": height}


def annotations(objects: Iterable[FoundObject], image_id: int) -> list[Entry]:
    entries = []
    for number, found in enumerate(objects, 1):
        entry = {"id": number, "image_id": image_id, "category_id": 1, "iscrowd": 0, "identity": found.identity}
        measures = {"bbox": [round(x, 2) for x in found.box], "area": round(found.area, 2), "score": found.score}
        mask = found.mask
        entries.append(entry | measures | ({} if mask is None else {"segmentation": _run_lengths(mask)}))
    return entries


def _run_lengths(mask: np.ndarray) -> Entry:
    from pycocotools import mask as coco_mask

    encoded = coco_mask.encode(np.asfortranarray(mask).view(np.uint8))
    return {"size": list(mask.shape), "counts": encoded["counts"].decode()}
