"""Scores models on real crowds, beside Otsu's threshold with a watershed: `crowds [MODEL ...]`."""

import collections
from collections.abc import Callable

import numpy as np
from absl import app, flags

import objectwise
from objectwise.apps import tally
from objectwise.data.example import border_of
from objectwise.metrics.baselines import otsu_watershed
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import Scores

from . import measure, real_data

_SETS = flags.DEFINE_list("sets", ["nuclei", "particles", "cells"], "Folders of crowds/.")
_SPLIT = flags.DEFINE_string("split", "test", "Choose settings on train.")
_KEYS = ("match", "match_50_90", "ap50", "count_error")


def _otsu(image: np.ndarray) -> SegmentationResult:
    found = otsu_watershed(image)
    return SegmentationResult.from_labels(image, found, np.ones(found.max()))


def main(argv: list[str]) -> None:
    measure.print_heading("model", "pictures", "how many", *_KEYS)
    for name in argv[1:] or ("otsu", "tally_general", "default"):
        model: Callable = _otsu if name == "otsu" else objectwise.load(None if name == "default" else name)
        scores, counts = collections.defaultdict[str, Scores](Scores), collections.Counter[str]()
        for kind in _SETS.value:
            folder = real_data.folder() / "crowds" / kind / _SPLIT.value
            for item in open_images(folder, tally.APP.preset("general"), labels=True)():
                example = item.load()
                result, is_light = model(example["image"]), border_of(example["image"].mean(axis=-1)).mean() > 100
                for row in (kind, *["stained nuclei" if is_light else "fluorescent nuclei"] * (kind == "nuclei")):
                    scores[row].add_result(example["label"], result)
                    counts[row] += 1
        for row, found in scores.items():
            measure.print_row(name, row, counts[row], *(f"{found.result()[key]:.3f}" for key in _KEYS))


if __name__ == "__main__":
    app.run(main)
