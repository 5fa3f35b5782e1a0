"""Cuts a labelled picture into examples, at sizes around that which the network sees best."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from objectwise.data.example import BACKGROUND, IGNORED, Example, Rng
from objectwise.data.generators.crowds.chance import SIDE, blurred, clouds, sometimes

_BEST_DIAMETER = 28
_OCTAVES = 0.55  # The spread of the sizes.
_WRONG_SHARE, _WRONG_OCTAVES = 0.25, 3  # The search for a size tries wrong ones too, and must find nothing false there.
_TURNED_SIDE = 182  # Holds a crop at any angle.
_MOST_ENLARGED = 2.5


def crops_of(image: np.ndarray, label: np.ndarray, count: int, rng: Rng) -> Iterator[Example]:
    """Yields RGB squares and their labels. What lies outside the picture has its mean colour, and is ignored."""
    areas = np.bincount(label[label > BACKGROUND])
    usual = 2 * math.sqrt(np.median(areas[areas > 0]) / math.pi) if areas.any() else _BEST_DIAMETER
    on_objects, known = np.flatnonzero(label > BACKGROUND), np.flatnonzero(label != IGNORED)
    picture = Image.fromarray(image.squeeze(axis=2) if image.shape[2] == 1 else image)
    numbers = Image.fromarray(label - IGNORED)  # Pillow fills with 0.
    whole, mean = Image.new("L", picture.size, 255), image.mean(axis=(0, 1))
    for _ in range(count):
        is_wrong = rng.random() < _WRONG_SHARE
        octaves = rng.uniform(-_WRONG_OCTAVES, _WRONG_OCTAVES) if is_wrong else _OCTAVES * rng.normal()
        scale = min(min(_BEST_DIAMETER / usual, _MOST_ENLARGED / 1.5) * 2**octaves, _MOST_ENLARGED)
        places = on_objects if on_objects.size and not is_wrong and rng.random() < 0.8 else known
        middle = np.unravel_index(rng.choice(places), label.shape) + rng.uniform(-0.4, 0.4, 2) * SIDE / scale
        half = np.minimum(SIDE / scale, label.shape) / 2
        y, x = np.clip(middle, half, label.shape - half)
        reach = _TURNED_SIDE / scale / 2
        fits = min(y, x, label.shape[0] - y, label.shape[1] - x) > reach
        box, angle = (round(x - reach), round(y - reach), round(x + reach), round(y + reach)), fits * rng.uniform(0, 90)
        pixels = _cut(picture, box, angle, Image.Resampling.BILINEAR).reshape(SIDE, SIDE, -1)
        covered = _cut(whole, box, angle, Image.Resampling.BILINEAR)[..., None] / 255
        pixels = np.broadcast_to(pixels + mean * (1 - covered), (SIDE, SIDE, 3))
        yield {
            "image": np.rint(_in_another_light(pixels, mean, rng)).clip(0, 255).astype(np.uint8),
            "label": _cut(numbers, box, angle, Image.Resampling.NEAREST) + IGNORED,
        }


def _in_another_light(pixels: np.ndarray, mean: np.ndarray, rng: Rng) -> np.ndarray:
    """A few pictures show few of the ways in which the next may be stained, focused and lit."""
    around = blurred(pixels - mean, sometimes(rng, 0.4, 0.4, 1.5))
    around *= np.exp(clouds(rng, 25) * sometimes(rng, 0.4, 0, 0.3))[..., None]
    if mean.size == 3 and np.ptp(mean) > 1:
        grey = around.mean(axis=-1, keepdims=True)
        around = (grey + (around - grey) * rng.uniform(0, 1.5)) * np.exp(rng.normal(0, 0.15, 3))
    return mean + around + clouds(rng, rng.uniform(0.5, 1.5))[..., None] * around.std() * sometimes(rng, 0.4, 0, 0.2)


def _cut(
    picture: Image.Image, box: tuple[int, int, int, int], angle: float, resampling: Image.Resampling
) -> np.ndarray:
    """The box may be far larger than the picture, so only their common part is resized."""
    corners = np.reshape(box, (2, 2))
    common = corners.clip(0, picture.size)
    start, end = np.rint((common - corners[0]) * _TURNED_SIDE / (corners[1] - corners[0])).astype(int)
    square = Image.new(picture.mode, (_TURNED_SIDE, _TURNED_SIDE))
    square.paste(picture.resize(np.maximum(end - start, 1).tolist(), resampling, (*common.flat,)), (*start,))
    turned = square.rotate(angle, resampling)
    margin = (_TURNED_SIDE - SIDE) // 2
    return np.asarray(turned)[margin : margin + SIDE, margin : margin + SIDE]
