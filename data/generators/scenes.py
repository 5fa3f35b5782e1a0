"""Generators of single scenes with their ground truth.

A scene holds `image` uint8 [H,W,C]; `label` uint8 [H,W], with 0 for background and 255 where objects overlap;
`masks` bool [objects,H,W], each object whole; and per-object factors `shape`, `x`, `y` (of the box's centre, in
pixels) and `color`.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objectwise.data.example import IGNORED_BYTE, Example, Rng
from objectwise.data.generators import sprites
from objectwise.data.readers.idx import Digits

_FIRST_DIGIT_SHAPE = len(sprites.SHAPES)  # In MNIST+Shape, digit d has shape 3 + d.
_WHITE = np.ones(1, np.uint8)
PATTERN_PAIRS = tuple(itertools.combinations(range(len(sprites.PATTERNS)), 2))


class Placed(NamedTuple):
    """One object of a scene. Its picture is boolean, or brightness out of 255."""

    picture: np.ndarray
    shape: int
    top: int = 0
    left: int = 0
    colour: np.ndarray = _WHITE

    @property
    def box(self) -> tuple[slice, slice]:
        height, width = self.picture.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


def compose(side: int, objects: Sequence[Placed]) -> Example:
    """Draws objects on a black square. Where they overlap, the brighter one shows."""
    image = np.zeros((side, side, len(objects[0].colour)), np.uint8)
    label = np.zeros((side, side), np.uint8)
    masks = np.zeros((len(objects), side, side), bool)
    for index, placed in enumerate(objects):
        box, covered = placed.box, placed.picture > 0
        brightness = covered * np.uint8(255) if placed.picture.dtype == bool else placed.picture
        image[box] = np.maximum(image[box], brightness[..., None] * placed.colour)
        label[box][covered] = np.where(label[box][covered], IGNORED_BYTE, index + 1)
        masks[index][box] = covered
    return {
        "image": image,
        "label": label,
        "masks": masks,
        "shape": np.array([placed.shape for placed in objects], np.int32),
        "x": np.array([placed.left + placed.picture.shape[1] / 2 for placed in objects], np.float32),
        "y": np.array([placed.top + placed.picture.shape[0] / 2 for placed in objects], np.float32),
        "color": np.array([placed.colour for placed in objects], np.float32),
    }


def _anywhere(rng: Rng, side: int, picture: np.ndarray, shape: int) -> Placed:
    height, width = picture.shape
    return Placed(picture, shape, int(rng.integers(side - height + 1)), int(rng.integers(side - width + 1)))


def _one_of(rng: Rng, side: int, pictures: Sequence[np.ndarray]) -> Placed:
    shape = int(rng.integers(len(pictures)))
    return _anywhere(rng, side, pictures[shape], shape)


def shapes(rng: Rng, index: int, digits: Digits, count: int = 3, side: int = 28) -> Example:
    return compose(side, [_one_of(rng, side, sprites.SHAPES) for _ in range(count)])


def _bar(vertical: int, position: int) -> Placed:
    if vertical:
        return Placed(np.ones((20, 1), bool), shape=1, left=position)
    return Placed(np.ones((1, 20), bool), shape=0, top=position)


def bars(rng: Rng, index: int, digits: Digits) -> Example:
    return compose(20, [_bar(vertical, int(position)) for vertical in (0, 1) for position in rng.permutation(20)[:6]])


def single_bar(rng: Rng, index: int, digits: Digits) -> Example:
    # In turn, because 100 random draws would miss a row in one set of eight.
    return compose(20, [_bar(index % 2, index // 2 % 20)])


def _corner_square(rng: Rng) -> Placed:
    return _anywhere(rng, 28, sprites.CORNER_SQUARE, shape=len(sprites.CORNERS))


def corners(rng: Rng, index: int, digits: Digits) -> Example:
    return compose(28, [_corner_square(rng), *(_one_of(rng, 28, sprites.CORNERS) for _ in range(4))])


def single_corner_or_square(rng: Rng, index: int, digits: Digits) -> Example:
    return compose(28, [_one_of(rng, 28, sprites.CORNERS) if index % 2 else _corner_square(rng)])


def pattern_pair(rng: Rng, index: int, digits: Digits) -> Example:
    return compose(8, [Placed(sprites.PATTERNS[shape], shape) for shape in PATTERN_PAIRS[index]])


def single_pattern(rng: Rng, index: int, digits: Digits) -> Example:
    return compose(8, [Placed(sprites.PATTERNS[index], index)])


def _centred_digit(rng: Rng, digits: Digits) -> Placed:
    which = rng.integers(len(digits.images))
    return Placed(digits.images[which] > 127, _FIRST_DIGIT_SHAPE + int(digits.labels[which]))


def digit_and_shape(rng: Rng, index: int, digits: Digits) -> Example:
    return compose(28, [_centred_digit(rng, digits), _one_of(rng, 28, sprites.SHAPES)])


def single_digit_or_shape(rng: Rng, index: int, digits: Digits) -> Example:
    return compose(28, [_one_of(rng, 28, sprites.SHAPES) if index % 2 else _centred_digit(rng, digits)])


def _roaming_digit(rng: Rng, digits: Digits) -> Placed:
    which = rng.integers(len(digits.images))
    image = digits.images[which]
    cropped = image[image.any(axis=1)][:, image.any(axis=0)]
    return _anywhere(rng, 48, cropped > 127, int(digits.labels[which]))


def roaming_digits(rng: Rng, index: int, digits: Digits, count: int = 3) -> Example:
    return compose(48, [_roaming_digit(rng, digits) for _ in range(count)])


def tetrominoes(rng: Rng, index: int, digits: Digits, count: int = 3) -> Example:
    """Pieces that may touch and may share a colour, but never overlap."""
    while True:
        taken, pieces = np.zeros((35, 35), bool), []
        for _ in range(200):  # Pieces can leave no room for the next: then start again.
            piece = _one_of(rng, 35, sprites.TETROMINOES)
            if piece.picture[taken[piece.box]].any():
                continue
            taken[piece.box] |= piece.picture > 0
            pieces.append(piece._replace(colour=sprites.TETROMINO_COLOURS[rng.integers(6)]))
            if len(pieces) == count:
                return compose(35, pieces)


def beads(rng: Rng, index: int, digits: Digits) -> Example:
    """Three of one colour, which often touch but never overlap."""
    while True:
        scene = compose(16, [_anywhere(rng, 16, sprites.BEAD, 0) for _ in range(3)])
        if not (scene["label"] == IGNORED_BYTE).any():
            return scene


def tetromino_block(rng: Rng, index: int, digits: Digits) -> Example:
    """A bar and two squares of one colour in a rectangle, which other pieces could fill as well."""
    top, left, colour = int(rng.integers(21)), int(rng.integers(16)), sprites.TETROMINO_COLOURS[rng.integers(6)]
    layout = ((0, 0, 0), (2, 5, 0), (2, 5, 10))
    return compose(35, [Placed(sprites.TETROMINOES[n], n, top + y, left + x, colour) for n, y, x in layout])


def has_green_t(scene: Example) -> bool:
    return bool((np.isin(scene["shape"], sprites.T_PIECES) & (scene["color"] == (0, 1, 0)).all(axis=1)).any())
