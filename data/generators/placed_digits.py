"""One MNIST digit on a 40×40 image: shifted, as in Kosiorek et al. (2019), or seen from a new viewpoint."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from objectwise.data.example import Example, Rng
from objectwise.data.readers import mnist

SIDE, SHIFT = 40, 6
_PASSES = 4  # Over the training digits, each with new shifts.
SIZES = {"train": _PASSES * 50_000, "validation": 10_000, "test": 10_000, "viewpoints": 10_000, "train_centred": 50_000}


def shifted(rng: Rng, digit: np.ndarray) -> np.ndarray:
    return np.roll(np.pad(digit, SHIFT), rng.integers(-SHIFT, SHIFT + 1, 2), axis=(0, 1))


def _centred(rng: Rng, digit: np.ndarray) -> np.ndarray:
    """For a model that draws its own shifts."""
    return np.pad(digit, SHIFT)


def transformed(rng: Rng, digit: np.ndarray) -> np.ndarray:
    """Turns a digit by up to 20°, shears it by up to 0.2 and stretches each axis by up to 20%, and then shifts it."""
    angle, shear = np.radians(rng.uniform(-20, 20)), rng.uniform(-0.2, 0.2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    inverse = np.linalg.inv(np.diag(rng.uniform(0.8, 1.2, 2)) @ [[1, 0], [shear, 1]] @ turn)
    middle = np.full(2, (SIDE - 1) / 2)
    image = ndimage.affine_transform(np.pad(digit, SHIFT), inverse, middle - inverse @ middle, order=1)
    inked = np.argwhere(image) if image.any() else middle[None].astype(int)
    shifts = rng.integers(np.maximum(-inked.min(axis=0), -SHIFT), np.minimum(SIDE - inked.max(axis=0), SHIFT + 1))
    return np.roll(image, shifts, axis=(0, 1))


def examples(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
    others = {"viewpoints": (transformed, "test"), "train_centred": (_centred, "train")}
    place, digits = others.get(split, (shifted, split))
    pairs = list(zip(*mnist.load_digits(digits, mnist_dir), strict=True))
    rng = np.random.default_rng([seed, *f"shifted_mnist/{split}".encode()])
    for digit, label in itertools.chain(*[pairs] * (_PASSES if split == "train" else 1)):
        yield {"image": place(rng, digit)[..., None], "class": label}
