"""Fits the function that gives each picture to `tally_general` or `affinity_photos`, and writes `choice.npy`.

It learns only which folder a picture is from, and reads no mask.
"""

import itertools
from collections.abc import Iterator
from typing import cast

import numpy as np
from absl import app
from sklearn import linear_model, preprocessing

from objectwise import exported
from objectwise.apps.default import FOR_CROWDS, choice
from objectwise.data.generators.crowds import scenes
from objectwise.data.readers.images import read_image
from objectwise.models import Tally

from . import measure, real_data

# With the parts that are cut from each picture. Particles are the most like photographs.
_CROWDS = {"crowds/nuclei/{}/images": 5, "crowds/particles/{}/images": 17, "crowds/cells/{}/images": 5}
_GENERATED, _EMPTY = 600, 80
_LEANING = 0.5  # Towards crowds, in logits. A photograph that goes to the wrong model loses less than a crowd does.


def _pictures(folder: str) -> Iterator[np.ndarray]:
    return (read_image(path) for path in sorted((real_data.folder() / folder).rglob("*.*g")))


def _with_parts(image: np.ndarray, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """There are few real crowds, so parts of each count too, some with light and dark swapped."""
    yield image
    for _ in range(count):
        height, width = (rng.uniform(0.5, 1, 2) * image.shape[:2]).astype(int)
        top, left = rng.integers(np.subtract(image.shape[:2], (height, width)) + 1)
        part = np.rot90(image[top : top + height, left : left + width], int(rng.integers(4)))
        yield 255 - part if rng.integers(2) else part


def _empty(rng: np.random.Generator) -> np.ndarray:
    ramp = np.tensordot(rng.normal(0, 0.03, 2), np.indices(rng.integers(64, 700, 2).tolist()), 1)
    return rng.normal(rng.uniform(0, 255) + ramp, rng.choice([0, 2, 10, 60])).clip(0, 255).astype(np.uint8)[..., None]


def main(_: list[str]) -> None:
    model, rng = cast(Tally, exported.load(FOR_CROWDS)), np.random.default_rng(0)
    crowds = itertools.chain(
        *(_with_parts(x, count, rng) for folder, count in _CROWDS.items() for x in _pictures(folder.format("train"))),
        (scene["image"] for scene in itertools.islice(scenes.generate("train"), _GENERATED)),
        (_empty(rng) for _ in range(_EMPTY)),
    )
    photos = itertools.chain(_pictures("photos"), _pictures("coco/train2017"))
    of_photos, of_crowds = ([choice.features_of(model, image) for image in kind] for kind in (photos, crowds))
    scaler = preprocessing.StandardScaler().fit(features := np.array(of_photos + of_crowds))
    fitted = linear_model.LogisticRegression(C=0.1, max_iter=1000)
    fitted.fit(scaler.transform(features), np.arange(len(features)) >= len(of_photos))
    weights = fitted.coef_[0] / scaler.scale_
    np.save(
        choice.WEIGHTS, np.append(weights, fitted.intercept_ + _LEANING - weights @ scaler.mean_).astype(np.float32)
    )

    measure.print_heading("held out", "pictures", f"given to {FOR_CROWDS}")
    for folder in (*(folder.format("test") for folder in _CROWDS), "coco/val2017"):
        chosen = [choice.is_crowd(model, image) for image in _pictures(folder)]
        measure.print_row(folder, len(chosen), sum(chosen))


if __name__ == "__main__":
    app.run(main)
