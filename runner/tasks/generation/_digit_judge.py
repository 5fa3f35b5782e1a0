"""Says what a layer's ink shows: one of the ten digits, none, or two."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from sklearn import svm

from objectwise.data import resizing
from objectwise.data.example import Example

NONE, TWO = 10, 11
_WINDOW, _CELLS = 0.5, 16  # The side of the part that is judged, as a share of the image's, and in cells.
_MOST_EXAMPLES = 2500


class DigitJudge:
    """A support vector machine that learns from scenes with `layers` and `digits`, seen at the `shape` of a model's."""

    def __init__(self, scenes: Sequence[Example], shape: tuple[int, ...]) -> None:
        inks, classes = [], []
        for index, scene in enumerate(scenes[:_MOST_EXAMPLES]):
            first, second = (resizing.fit(x[..., None], (*shape[:2], 1))[..., 0] / 255 for x in scene["layers"])
            near = np.roll(second, -(1 + index % 3) * shape[1] // 8, axis=1)
            # What is no digit is blank, a smudge, a patch, one stroke, or a scribble.
            rows = np.arange(shape[0])[:, None] < _middle(first)[0] - shape[0] / 20
            smudge = ndimage.gaussian_filter(first, shape[0] / 16)
            none = (0.1 * first * (index % 8 > 0), 2 * smudge, 1.0 * (smudge > 0.05), first * rows)[index % 4]
            inks += [first, second, *[none, np.maximum(first, near if index % 2 else second)] * (index % 5 < 2)]
            classes += [*scene["digits"], *[NONE, TWO] * (index % 5 < 2)]
            inks += [_scribble(second)] * (index % 5 > 2)
            classes += [NONE] * (index % 5 > 2)
        self._machine = svm.SVC(C=10).fit([_features(x) for x in inks], classes)

    def __call__(self, inks: np.ndarray) -> np.ndarray:
        return self._machine.predict([_features(x) for x in inks])


def _middle(ink: np.ndarray) -> tuple[float, ...]:
    return ndimage.center_of_mass(np.square(ink) + 1e-9)


def _scribble(ink: np.ndarray) -> np.ndarray:
    """Swaps the opposite quarters of a digit."""
    rows, columns = (np.flatnonzero(ink.max(axis=axis) > 0.2 * ink.max()) for axis in (1, 0))
    scribble, box = ink.copy(), np.ix_(rows, columns)
    scribble[box] = np.fft.fftshift(ink[box])
    return scribble


def _features(ink: np.ndarray) -> np.ndarray:
    """The window about the ink's middle, and how much of the ink lies outside it."""
    spacing = np.multiply(ink.shape, _WINDOW / _CELLS)
    corner = _middle(ink) - spacing * (_CELLS - 1) / 2
    window = ndimage.affine_transform(
        ndimage.gaussian_filter(ink, spacing / 3), spacing, corner, (_CELLS,) * 2, order=1
    )
    return np.append(window, 5 * (1 - window.sum() * spacing.prod() / (ink.sum() + 1e-6)) * (ink.sum() > 1))
