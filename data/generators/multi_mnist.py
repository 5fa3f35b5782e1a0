"""Up to two MNIST digits on 50×50 pixels, still (Eslami et al., 2016) or moving (Kosiorek et al., 2018).

A scene has `image`, `boxes` float32 [2,4] about each digit's ink, and `digits` int32 [2]. Where there is no digit, the
box is 0 and the digit is -1. A clip has `frames`, and both for every frame. A box may reach beyond the image.
"""

import numpy as np
from scipy import ndimage

from objectwise.data.example import Example, Rng
from objectwise.data.readers.idx import Digits

SIDE, FRAMES, MOST = 50, 10, 2
_TOP_SPEED, _TOP_ACCELERATION = 10, 3


def _inks(rng: Rng, digits: Digits, count: int) -> tuple[list[np.ndarray], np.ndarray]:
    chosen = rng.integers(len(digits.images), size=count)
    boxes = [
        (ndimage.find_objects((image > 0).view(np.uint8)) or [np.s_[:1, :1]])[0] for image in digits.images[chosen]
    ]
    return [image[box] for image, box in zip(digits.images[chosen], boxes, strict=True)], digits.labels[chosen]


def _sizes(inks: list[np.ndarray]) -> np.ndarray:
    return np.array([ink.shape[::-1] for ink in inks], int).reshape(-1, 2)


def _apart(rng: Rng, digits: Digits) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Returns digits, their labels, and top left corners at which their boxes do not meet."""
    count = int(rng.integers(MOST + 1))
    while True:
        inks, labels = _inks(rng, digits, count)
        sizes = _sizes(inks)
        for _ in range(5):
            corners = rng.integers(SIDE - sizes + 1)
            if count < MOST or (corners + sizes <= corners[::-1]).any():
                return inks, labels, corners


def _scene(inks: list[np.ndarray], labels: np.ndarray, corners: np.ndarray, shown: np.ndarray | None = None) -> Example:
    image, boxes, named = np.zeros((2 * SIDE, 2 * SIDE), np.uint8), np.zeros((MOST, 4), np.float32), np.full(MOST, -1)
    for index, (ink, (left, top)) in enumerate(zip(inks, corners, strict=True)):
        if shown is None or shown[index]:
            part = image[top : top + ink.shape[0], left : left + ink.shape[1]]
            np.maximum(part, ink, out=part)
            boxes[index], named[index] = (left, top, *ink.shape[::-1]), labels[index]
    return {"image": image[:SIDE, :SIDE, None].copy(), "boxes": boxes, "digits": named.astype(np.int32)}


def still(rng: Rng, digits: Digits) -> Example:
    return _scene(*_apart(rng, digits))


def touching(rng: Rng, digits: Digits) -> Example:
    """Two digits, of which one slides towards the other until their ink first meets."""
    while True:
        inks, labels, corners = _apart(rng, digits)
        if len(inks) < MOST:
            continue
        first = _scene(inks[:1], labels, corners[:1])["image"][..., 0] > 127
        beside, goal = ndimage.binary_dilation(first), corners[0] + (_sizes(inks)[0] - _sizes(inks)[1]) / 2
        for corner in np.linspace(corners[1], goal.clip(0, SIDE - _sizes(inks)[1]), SIDE).round().astype(int):
            if (beside & (_scene(inks[1:], labels, corner[None])["image"][..., 0] > 127)).any():
                return _scene(inks, labels, np.stack([corners[0], corner]))


def moving(rng: Rng, digits: Digits, come_and_go: bool = False) -> Example:
    """A top left corner bounces between 0 and 50, so a digit that leaves to the right or below still counts.

    With `come_and_go`, each digit is shown or hidden anew with a chance of one in five in every frame.
    """
    inks, labels, corners = _apart(rng, digits)
    places, shown, scenes = corners.astype(float), rng.random(len(inks)) < (0.5 if come_and_go else 1), []
    velocities, pulls = (rng.uniform(-limit, limit, places.shape) for limit in (_TOP_SPEED, _TOP_ACCELERATION))
    for _ in range(FRAMES):
        scenes.append(_scene(inks, labels, places.round().astype(int), shown))
        places, velocities, pulls = places + velocities, velocities + pulls, pulls + rng.normal(0, 0.01, places.shape)
        signs = np.where((places < 0) | (places > SIDE), -1, 1)
        places = SIDE - abs(SIDE - abs(places))
        velocities, pulls = (
            (signs * velocities).clip(-_TOP_SPEED, _TOP_SPEED),
            (signs * pulls).clip(-_TOP_ACCELERATION, _TOP_ACCELERATION),
        )
        shown = shown ^ (rng.random(len(inks)) < 0.2 * come_and_go)
    keys = {"frames": "image", "boxes": "boxes", "digits": "digits"}
    return {new: np.stack([scene[key] for scene in scenes]) for new, key in keys.items()}
