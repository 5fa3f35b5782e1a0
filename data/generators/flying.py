"""Clips of shapes and digits that fly in straight lines and bounce off the borders, after Greff et al. (2017).

A clip holds what a scene of `scenes` does, with `frames` in place of `image`, and `label`, `masks`, `x` and `y` for
every frame. Objects pass through each other.
"""

from collections.abc import Sequence

import numpy as np

from objectwise.data.example import Example, Rng
from objectwise.data.generators import sprites
from objectwise.data.generators.scenes import Placed, compose
from objectwise.data.readers.idx import Digits

FRAMES = 21  # Twenty steps of prediction.
_TOP_SPEED = 2  # Pixels a frame, on each axis.
_FAINTEST_INK = 64  # Fainter pixels of a digit show, but are not labelled.


def paths(rng: Rng, starts: np.ndarray, room: np.ndarray | int, frames: int) -> np.ndarray:
    """Returns places [T,objects,2] between 0 and `room`, for objects that leave `starts` at random velocities."""
    unbounded = starts + np.arange(frames)[:, None, None] * rng.uniform(-_TOP_SPEED, _TOP_SPEED, starts.shape)
    return room - abs(unbounded % (2 * room) - room)


def join(stills: Sequence[Example]) -> Example:
    """Returns the clip that some scenes of the same objects make."""
    clip = stills[0] | {key: np.stack([still[key] for still in stills], axis=1) for key in ("masks", "x", "y")}
    del clip["image"]
    return clip | {new: np.stack([x[key] for x in stills]) for new, key in (("frames", "image"), ("label", "label"))}


def _flights(rng: Rng, side: int, objects: Sequence[Placed]) -> list[list[Placed]]:
    """Returns the objects of each frame, at whole pixels."""
    room = side - np.array([placed.picture.shape for placed in objects])
    places = paths(rng, rng.uniform(0, room), room, FRAMES).round().astype(int).tolist()
    return [[x._replace(top=top, left=left) for x, (top, left) in zip(objects, now, strict=True)] for now in places]


def shapes(rng: Rng, index: int, digits: Digits, count: int = 3) -> Example:
    objects = [Placed(sprites.SHAPES[shape], shape) for shape in rng.integers(len(sprites.SHAPES), size=count)]
    return join([compose(28, now) for now in _flights(rng, 28, objects)])


def small_digits(rng: Rng, index: int, digits: Digits, count: int = 2, among: int | None = None) -> Example:
    """Grey digits at half size, drawn from the first `among`. Where they overlap, their brightness adds up."""
    chosen = rng.integers(len(digits.images[:among]), size=count)
    halves = digits.images[chosen].reshape(count, 14, 2, 14, 2).mean(axis=(2, 4))
    objects = [Placed(half >= _FAINTEST_INK, int(digits.labels[i])) for half, i in zip(halves, chosen, strict=True)]
    stills = []
    for now in _flights(rng, 24, objects):
        image = np.zeros((24, 24))
        for placed, half in zip(now, halves, strict=True):
            image[placed.box] += half
        stills.append(compose(24, now) | {"image": image.clip(0, 255).round().astype(np.uint8)[..., None]})
    return join(stills)
