"""Trains the network with which `pursuit_recognizing` fits its boxes, and writes `fitter.npz`.

    OBJECTWISE_TEST_DATA=DATA python -m benchmarks.box_fitter

DATA/coco holds COCO's `train2017` and its instances. Each object is drawn in several warped views. One view teaches the
ridge regression, as a first frame does, and the network learns to find the object's box in another. It takes about
eight minutes of a core, and 3 GB.
"""

import collections
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw, ImageEnhance

from objectwise.metrics.boxes import box_iou
from objectwise.models import pretrained_dinov2
from objectwise.models.tracking.pursuit import fitter
from objectwise.runner import Config
from objectwise.runner.training.optimizers import build_optimizer

_SIDE = 14 * fitter.SIDE  # Pixels.
_JITTERS = (0.1, 0.5, 1.0, 1.0, 1.4)  # How badly each view of an object is placed.
_ON_OTHER_GROUND, _BESIDE_ANOTHER, _TAUGHT_BY_ANOTHER, _TAUGHT_BY_A_PART, _DROPPED = (
    0.4,
    0.3,
    0.15,
    0.4,
    0.3,
)  # Chances.
_SCHEDULE = Config(optimizer="muon", steps=3600, batch_size=16, learning_rate=3e-3, warmup_steps=50, weight_decay=0.1)
_RNG = np.random.default_rng(0)


class Thing(NamedTuple):
    photo: Image.Image
    outlines: list[np.ndarray]
    kind: int


def _things(folder: Path) -> Iterator[Thing]:
    listed = json.loads((folder / "annotations/instances_train2017.json").read_bytes())
    photos = {x["id"]: Image.open(folder / "train2017" / x["file_name"]).convert("RGB") for x in listed["images"]}
    for one in listed["annotations"]:
        if not one["iscrowd"] and min(one["bbox"][2:]) > 12 and np.prod(one["bbox"][2:]) > 700:
            outlines = [np.reshape(x, (-1, 2)) for x in one["segmentation"]]
            yield Thing(photos[one["image_id"]], outlines, one["category_id"])


def _placed(thing: Thing, warp: np.ndarray, centre: np.ndarray, size: np.ndarray) -> list[Image.Image]:
    """Returns a view in which the warped thing has that box, the thing's mask, and where the photograph reaches."""
    points = np.concatenate(thing.outlines)
    warp = warp * (_SIDE * size / np.ptp(points @ warp.T, axis=0))[:, None]
    shift = _SIDE * (centre + 0.5 - size / 2) - (points @ warp.T).min(axis=0)
    reduction, back = max(int(abs(np.linalg.det(warp)) ** -0.5), 1), np.linalg.inv(warp)
    photo, mask = thing.photo.reduce(reduction), Image.new("L", (_SIDE, _SIDE))
    for outline in thing.outlines:
        ImageDraw.Draw(mask).polygon((outline @ warp.T + shift).ravel().tolist(), fill=255)
    affine = (np.c_[back, -back @ shift] / reduction).ravel().tolist()
    view, shown = (
        x.transform(mask.size, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)
        for x in (photo, Image.new("L", photo.size, 255))
    )
    return [view, mask, shown]


def _any(things: Sequence[Any]) -> Any:
    return things[int(_RNG.integers(len(things)))]


def _view(thing: Thing, alike: list[Thing], things: list[Thing], jitter: float, detail: float) -> list[np.ndarray]:
    """Returns pixels, which patches are shown, the thing's box, and the box that the view was taken about."""
    turn, mirror = _RNG.normal(0, 0.2), _any((-1, 1))
    warp = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    warp = warp @ [[mirror * _RNG.lognormal(0, 0.2), _RNG.normal(0, 0.12)], [0, 1]]
    size = np.ptp(np.concatenate(thing.outlines) @ warp.T, axis=0)
    expected = size * _RNG.lognormal(0, 0.25 * jitter) * _RNG.lognormal(0, 0.2 * jitter, 2)
    extent = fitter.extent_of(expected[None].astype(np.float32)).numpy()[0]
    centre, size = size * _RNG.normal(0, 0.22 * jitter, 2) / extent, size / extent
    own, mask, shown = _placed(thing, warp, centre, size)
    view = own.copy()
    if jitter > _JITTERS[0] and _RNG.random() < _ON_OTHER_GROUND:
        ground = _any(things).photo
        side = min(ground.size) * _RNG.uniform(0.35, 1)
        corner = _RNG.uniform(0, np.subtract(ground.size, side))
        view, shown = ground.crop((*corner, *(corner + side))).resize(own.size), Image.new("L", own.size, 255)
        view.paste(own, mask=mask)
    if _RNG.random() < _BESIDE_ANOTHER:
        away = _RNG.normal(0, (1, 0.35))
        beside = centre + size * away * _RNG.uniform(0.45, 1.1) / abs(away).max()
        twin = thing if _RNG.random() < 0.3 else _any(alike)
        other, its_mask, _ = _placed(twin, np.diag([_any((-1, 1)), 1]), beside, size * _RNG.lognormal(0, 0.12))
        view.paste(other, mask=its_mask)
        if _RNG.random() < 0.6:
            view.paste(own, mask=mask)
    for change in (ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Contrast):
        view = change(view).enhance(_RNG.lognormal(0, 0.2))
    for side in (int(np.clip(detail * _RNG.lognormal(0, 0.35), 36, _SIDE)), _SIDE):
        view = view.resize((side, side), Image.Resampling.BILINEAR)
    boxes = [np.r_[middle - x / 2, x].astype(np.float32) for middle, x in ((centre, size), (0, expected / extent))]
    return [np.asarray(view), np.asarray(shown)[7::14, 7::14] > 0, *boxes]


def _part(box: np.ndarray) -> np.ndarray:
    """Returns about half of a box, as if the rest were hidden. It is mostly the upper half."""
    part, axis, kept = box.copy(), int(_RNG.random() < 0.7), _RNG.uniform(0.35, 0.65)
    part[axis] += (_RNG.random() < (0.5, 0.2)[axis]) * (1 - kept) * box[2 + axis]
    part[2 + axis] *= kept
    return part


def _described(things: list[Thing], kinds: dict[int, list[int]]) -> list[np.ndarray]:
    """Returns the patches, the regression's weights, the boxes and the expected boxes, each [things,views,...]."""
    backbone = pretrained_dinov2(dtype="mixed_bfloat16")
    describe = tf.function(lambda *arrays: fitter.lesson(backbone, *arrays), autograph=False)
    arrays: list[np.ndarray] = []
    for index, thing in enumerate(things):
        detail, alike = np.exp(_RNG.uniform(np.log(50), np.log(400))), [things[x] for x in kinds[thing.kind]]
        views = [_view(thing, alike, things, jitter, detail) for jitter in _JITTERS]
        pixels, shown, boxes, expected = map(np.stack, zip(*views, strict=True))
        patches, taught = describe(pixels, shown, boxes, np.stack([_part(box) for box in boxes]))
        own = [patches.numpy().astype(np.float16), np.nan_to_num(taught), boxes, expected]
        arrays = arrays or [np.empty((len(things), *x.shape), x.dtype) for x in own]
        for array, x in zip(arrays, own, strict=True):
            array[index] = x
    return arrays


def _first_weights(features: int) -> dict[str, keras.Variable]:
    keras.utils.set_random_seed(0)
    return {
        name: keras.Variable("zeros" if len(shape) == 1 or name == "last" else "glorot_uniform", shape, name=name)
        for name, shape in fitter.shapes(features).items()
    }


def main() -> None:
    things, kinds = list(_things(Path(os.environ["OBJECTWISE_TEST_DATA"], "coco"))), collections.defaultdict(list)
    for index, one in enumerate(things):
        kinds[one.kind].append(index)
    patches, taught, boxes, expected = _described(things, kinds)
    weights, optimizer = _first_weights(patches.shape[-1]), build_optimizer(_SCHEDULE)
    optimizer.build(variables := list(weights.values()))

    @tf.function(jit_compile=True)
    def step(patches: Any, taught: Any, expected: Any, truth: Any, kept: Any) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss, found = fitter.attempt(weights, tf.cast(patches, tf.float32), taught, expected, truth, kept)
        optimizer.apply(tape.gradient(loss, variables), variables)
        return tf.reduce_mean(box_iou(found, truth))

    count, views, ious = _SCHEDULE.batch_size, len(_JITTERS), []
    for _ in range(_SCHEDULE.steps):
        thing, view = _RNG.integers(len(things), size=count), _RNG.integers(views, size=count)
        first, other = (view + _RNG.integers(1, views, count)) % views, [_any(kinds[things[x].kind]) for x in thing]
        share = (_RNG.random((count, 1)) < _TAUGHT_BY_ANOTHER) * _RNG.uniform(0.3, 1, (count, 1))
        is_part = (_RNG.random(count) < _TAUGHT_BY_A_PART).astype(int)
        mixed = (1 - share) * taught[thing, first, is_part] + share * taught[other, first, 0]
        kept = (_RNG.random((count, 1, 1, patches.shape[-1])) > _DROPPED) / (1 - _DROPPED)
        given = (mixed, expected[thing, view], boxes[thing, view], kept)
        ious.append(step(patches[thing, view], *(x.astype(np.float32) for x in given)))
    np.savez(fitter.FILE, **{name: x.numpy().astype(np.float16) for name, x in weights.items()})
    print(f"{len(things)} objects. The last 200 steps had an IoU of {np.mean(ious[-200:]):.3f}.")


if __name__ == "__main__":
    main()
