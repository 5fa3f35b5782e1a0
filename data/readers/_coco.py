"""Reads instance masks in COCO's JSON: polygons, and run lengths plain or compressed."""

import collections
import functools
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import IGNORED, MAX_PIXELS, Example


class _Entry(NamedTuple):
    file: Path
    image: dict[str, Any]
    annotations: list[dict[str, Any]]


def labels_near(root: Path) -> Callable[[Path], Example]:
    """Returns a function from the path of an image below `root` to its `label`, or to {} if no JSON file lists it.

    Instances are numbered from 1 in the file's order. Crowds, and pixels that two instances share, are ignored.
    """

    @functools.cache
    def entries() -> dict[str, list[_Entry]]:
        by_name = collections.defaultdict(list)
        for file in _json_files(root.absolute()):
            for entry in _read(file):
                by_name[_listed_path(entry).name].append(entry)
        return by_name

    def label(path: Path) -> Example:
        named = entries().get(path.name, [])
        found = [entry for entry in named if _ends_with(path, _listed_path(entry))] or named
        if len(found) > 1:
            files = " and ".join(sorted({str(entry.file) for entry in found}))
            raise UserError(f"{path}: is listed {len(found)} times, in {files}. Keep one entry for each image.")
        return {"label": _draw(found[0])} if found else {}

    return label


def _json_files(root: Path) -> list[Path]:
    for name in (f"instances_{root.name}.json", f"{root.name}.json"):  # COCO's own layout, with a file for each split.
        for folder in (root.parent / "annotations", root.parent.parent / "annotations"):
            if (folder / name).is_file():
                return [folder / name]
    folders = [root, *([root.parent] if root.name == "images" else [])]
    files = [file for x in folders for pattern in ("*.json", "annotations/*.json") for file in sorted(x.glob(pattern))]
    files = [file for file in files if file.is_file() and not file.name.startswith(".")]
    return [file for file in files if file.name.startswith("instances")] or files


def _read(file: Path) -> Iterator[_Entry]:
    content = file.read_bytes()
    if b'"images"' not in content and b'"annotations"' not in content:  # Folders hold other JSON files too.
        return
    try:
        parsed = json.loads(content)
        if not isinstance(parsed, dict) or not {"images", "annotations"} <= parsed.keys():
            return
        by_image = collections.defaultdict(list)
        for annotation in parsed["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        if not any(annotation.get("segmentation") for annotation in parsed["annotations"]):  # Boxes or captions.
            return
        for image in parsed["images"]:
            yield _Entry(file, {key: image[key] for key in ("file_name", "height", "width")}, by_image[image["id"]])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{file}: not valid COCO JSON ({type(error).__name__}: {error}). Export it again.") from error


def _listed_path(entry: _Entry) -> PurePosixPath:
    return PurePosixPath(str(entry.image["file_name"]).replace("\\", "/"))


def _ends_with(path: Path, end: PurePosixPath) -> bool:
    return path.absolute().parts[-len(end.parts) :] == end.parts


def _draw(entry: _Entry) -> np.ndarray:
    where = f"{entry.file}: {entry.image['file_name']}"
    if sum(not annotation.get("iscrowd") for annotation in entry.annotations) >= IGNORED:
        raise UserError(f"{where} has more than the limit of {IGNORED - 1} objects. Cut it into smaller images.")
    try:
        height, width = int(entry.image["height"]), int(entry.image["width"])
        if not 0 < height * width <= MAX_PIXELS:
            raise ValueError(f"a size of {width}×{height}")
        label, number = np.zeros((height, width), np.uint8), 0
        for annotation in entry.annotations:
            inside = _mask(annotation.get("segmentation") or [], height, width)
            number += not annotation.get("iscrowd")
            label[inside] = IGNORED if annotation.get("iscrowd") else np.where(label[inside], IGNORED, number)
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise UserError(f"{where} has a mask that cannot be read ({error}). Export it again.") from error
    return label


def _mask(segmentation: Any, height: int, width: int) -> np.ndarray:
    """Returns booleans [H,W]. pycocotools trusts its input, so that is checked first."""
    from pycocotools import mask

    if isinstance(segmentation, dict):
        if list(segmentation["size"]) != [height, width]:
            raise ValueError(f"its size is {segmentation['size']}, and the image's is {[height, width]}")
        if isinstance(segmentation["counts"], list):
            if sum(segmentation["counts"]) != height * width:
                raise ValueError("its runs do not add up to the image")
            segmentation = mask.frPyObjects(segmentation, height, width)
    else:
        polygons = [[float(x) for x in polygon] for polygon in segmentation if len(polygon) >= 6]
        if not polygons:
            return np.zeros((height, width), bool)
        if not all(abs(x) <= 10 * max(height, width) for polygon in polygons for x in polygon):
            raise ValueError("a corner is far outside the image")
        segmentation = mask.merge(mask.frPyObjects(polygons, height, width))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of its own use of NumPy.
        return mask.decode(segmentation).astype(bool)
