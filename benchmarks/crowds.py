"""Scores models on real crowds, beside Otsu's threshold with a watershed: `crowds [MODEL ...]`.

MODEL may also be `otsu`, `default`, or `ten_labels` or `no_labels`, which first train `tally` on each set.
"""

import collections
import itertools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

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


def _score(name: str, model: Callable, kind: str) -> None:
    scores, counts = collections.defaultdict[str, Scores](Scores), collections.Counter[str]()
    for item in open_images(_folder(kind, _SPLIT.value), tally.APP.preset("general"), labels=True)():
        example = item.load()
        result, is_light = model(example["image"]), border_of(example["image"].mean(axis=-1)).mean() > 100
        for row in (kind, *["stained nuclei" if is_light else "fluorescent nuclei"] * (kind == "nuclei")):
            scores[row].add_result(example["label"], result)
            counts[row] += 1
    for row, found in scores.items():
        measure.print_row(name, row, counts[row], *(f"{found.result()[key]:.3f}" for key in _KEYS))


def _folder(kind: str, split: str) -> Path:
    return real_data.folder() / "crowds" / kind / split


def _trained(name: str, kind: str, work: Path) -> tuple[str, Callable]:
    data = [f"--data={_folder(kind, 'train')}", "--nolabels"]
    if name == "ten_labels":
        for part in ("images", "masks"):
            (work / "data" / part).mkdir(parents=True)
            for path in sorted((_folder(kind, "train") / part).iterdir())[:10]:
                shutil.copy(path, work / "data" / part)
        data = [f"--data={work / 'data'}"]
    done = measure.objectwise("tally", "train", *data, f"--run_dir={work / 'run'}")
    return f"{name}, in {done.seconds:.0f} s", objectwise.load(work / "run")


def main(argv: list[str]) -> None:
    measure.print_heading("model", "pictures", "how many", *_KEYS)
    for name, kind in itertools.product(argv[1:] or ("otsu", "tally_general", "default"), _SETS.value):
        if name in ("ten_labels", "no_labels"):
            with tempfile.TemporaryDirectory() as work:
                _score(*_trained(name, kind, Path(work)), kind)
        else:
            _score(name, _otsu if name == "otsu" else objectwise.load(None if name == "default" else name), kind)


if __name__ == "__main__":
    app.run(main)
