"""Scores and times the prompts of `affinity_photos`: `prompts [boxes] [clicks] [examples]`.

GrabCut is scored too where OpenCV is installed.
"""

import importlib.util
import time
from collections.abc import Iterator

import numpy as np
from absl import app, flags
from pycocotools.coco import COCO
from scipy import ndimage

import objectwise
from objectwise.api import Predictor
from objectwise.data.readers.images import read_image
from objectwise.metrics.overlaps import Overlaps
from objectwise.runner.tasks.image_inputs import open_images

from . import measure, real_data

_TUNE = flags.DEFINE_bool("tune", False, "Score the training pictures, on which settings are chosen.")
_EVERY = flags.DEFINE_integer("grabcut_every", 10, "GrabCut is slow, so it gets one object of so many.")


def _coco() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields each object above 32×32 pixels, with its picture."""
    folder, split = real_data.folder() / "coco", "train2017" if _TUNE.value else "val2017"
    coco = COCO(folder / f"annotations/instances_{split}.json")
    for number, entry in coco.imgs.items():
        image = read_image(folder / split / entry["file_name"])
        wanted = coco.loadAnns(coco.getAnnIds(number, areaRng=[32**2, np.inf], iscrowd=False))
        yield from ((image, coco.annToMask(x) > 0) for x in wanted)


def _iou(found: np.ndarray, true: np.ndarray) -> float:
    return np.count_nonzero(found & true) / np.count_nonzero(found | true)


def _boxes_of(label: np.ndarray) -> list[tuple[int, int, int, int]]:
    return [
        (x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in filter(None, ndimage.find_objects(label))
    ]


def _grabcut(image: np.ndarray, box: tuple[int, int, int, int]) -> np.ndarray:
    cv2, padded = (
        importlib.import_module("cv2"),
        np.pad(image.repeat(3 // image.shape[2], 2), [(1, 1), (1, 1), (0, 0)], "edge"),
    )
    kinds = cv2.grabCut(padded, None, (box[0] + 1, box[1] + 1, *box[2:]), None, None, 5, cv2.GC_INIT_WITH_RECT)[0]
    return kinds[1:-1, 1:-1] % 2 == 1


def _boxes(model: Predictor) -> dict[str, float]:
    ours, filled, cut = [], [], []
    for index, (image, mask) in enumerate(_coco()):
        (box,) = _boxes_of(mask.astype(np.uint8))
        ours.append(_iou(model(image, boxes=[box]).segmentation > 0, mask))
        filled.append(mask.sum() / (box[2] * box[3]))
        if index % _EVERY.value == 0 and importlib.util.find_spec("cv2"):
            cut.append((_iou(_grabcut(image, box), mask), ours[-1]))
    scores = {f"IoU from {len(ours)} boxes": np.mean(ours), "the filled box": np.mean(filled)}
    return scores | (
        dict(zip((f"GrabCut, on {len(cut)}", "ours, on those"), np.mean(cut, 0), strict=True)) if cut else {}
    )


def _clicks(model: Predictor) -> dict[str, float]:
    """Each click is at the innermost point of the largest error."""
    ious, seconds = [], []
    for image, mask in _coco():
        found, clicks = np.zeros_like(mask), dict[str, list](points=[], not_points=[])
        for _ in range(5):
            (window,) = ndimage.find_objects((mask | found).astype(np.uint8))
            errors = (mask & ~found)[window], (found & ~mask)[window]
            depth = np.maximum(*(ndimage.distance_transform_edt(np.pad(error, 1))[1:-1, 1:-1] for error in errors))
            y, x = np.add(np.unravel_index(depth.argmax(), depth.shape), (window[0].start, window[1].start))
            clicks["points" if mask[y, x] else "not_points"].append((x, y))
            began = time.monotonic()
            found = model(image, **clicks).segmentation > 0
            seconds.append(time.monotonic() - began)
            ious.append(_iou(found, mask))
    first, *_, fifth = np.reshape(ious, (-1, 5)).mean(axis=0)
    return {"IoU from one click": first, "from five": fifth, "median seconds for a click": float(np.median(seconds))}


def _examples(model: Predictor) -> dict[str, float]:
    """The first three objects are the examples. An object is hit by the first found box whose centre lies on it."""
    f1, ious, folder = [], [], real_data.folder() / "crowds/aerial" / ("train" if _TUNE.value else "test")
    for example in (item.load() for item in open_images(folder, model.config, labels=True)()):
        label, boxes = example["label"], _boxes_of(example["label"].clip(0))
        result = model(example["image"], like=boxes[:3])
        table, hits = Overlaps.of(label, result.segmentation), dict[int, int]()
        for found in result.objects:
            x, y, width, height = found.box
            hits.setdefault(label[int(y + height / 2), int(x + width / 2)], found.identity)
        by_pair = dict(zip(zip(table.true, table.found, strict=True), table.iou(), strict=True))
        ious += (own := [by_pair.get(pair, 0) for pair in hits.items() if pair[0] > 0])
        f1.append(2 * len(own) / (result.count + len(boxes)))
    return {"F1 from three examples": float(np.mean(f1)), "the hits' mask IoU": float(np.mean(ious))}


def main(argv: list[str]) -> None:
    model, parts = objectwise.load("affinity_photos"), {"boxes": _boxes, "clicks": _clicks, "examples": _examples}
    measure.print_heading("measure", "value")
    for name in argv[1:] or parts:
        for title, value in parts[name](model).items():
            measure.print_row(title, f"{value:.3f}")


if __name__ == "__main__":
    app.run(main)
