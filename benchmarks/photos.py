"""Scores models of photographs on COCO's objects, alone and in groups: `photos [MODEL ...] [--split=train2017]`."""

import collections
import contextlib
import io
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from absl import app, flags
from pycocotools import cocoeval
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import objectwise

from . import measure, real_data

_SPLIT = flags.DEFINE_string("split", "val2017", "Settings are chosen on train2017.")
_SMALL = 32**2


def _hits(coco: COCO, truth: list[Any], found: list[Any]) -> Iterator[tuple[str, bool]]:
    """An object is alone if its picture has no other of its class, and in a group if it has three or more."""
    counts = collections.Counter(one["category_id"] for one in truth if not one["iscrowd"])
    for one in truth:
        if one["area"] > _SMALL and not one["iscrowd"] and (count := counts[one["category_id"]]) != 2:
            ious = coco_masks.iou([x["segmentation"] for x in found], [coco.annToRLE(one)], [0]) if found else 0
            yield "alone" if count == 1 else "in a group", bool(np.max(ious) > 0.5)


def scores_of(model: Any, split: str) -> dict[str, float]:
    """AP50 is pycocotools', of masks, with all classes as one."""
    folder, hits, every, seconds = real_data.folder() / "coco", collections.defaultdict(list), [], []
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(folder / f"annotations/instances_{split}.json")
        for image in coco.imgs.values():
            began = time.process_time()
            result = model(folder / split / image["file_name"])
            seconds.append(time.process_time() - began)
            found = result.to_coco(image["id"])["annotations"]
            every += [{key: x[key] for key in ("image_id", "category_id", "segmentation", "score")} for x in found]
            for kind, is_hit in _hits(coco, coco.imgToAnns[image["id"]], found):
                hits[kind].append(is_hit)
        judge = cocoeval.COCOeval(coco, coco.loadRes(every), "segm")
        judge.params.useCats = 0
        for step in (judge.evaluate, judge.accumulate, judge.summarize):
            step()
    recalls = {kind: float(np.mean(hits[kind])) for kind in ("in a group", "alone")}
    return recalls | {
        "objects": len(every) / len(seconds),
        "AP50": judge.stats[1],
        "seconds": float(np.median(seconds)),
    }


def main(argv: list[str]) -> None:
    for index, name in enumerate(argv[1:] or real_data.SCORED_ON_PHOTOGRAPHS):
        scores = scores_of(objectwise.load(name), _SPLIT.value)
        if not index:
            measure.print_heading("model", *scores)
        measure.print_row(name, *(f"{value:.3f}" for value in scores.values()))


if __name__ == "__main__":
    app.run(main)
