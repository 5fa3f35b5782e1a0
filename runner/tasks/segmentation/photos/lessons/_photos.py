"""Labels a photograph with the objects that a model is sure of, or with the user's, and picks those to cut out."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage, spatial, special

from objectwise.data.example import BACKGROUND, IGNORED, Example

_SURE_WHOLE = 0.6
_DOUBTFUL = 0.45  # A group that scores above this is not taught as backdrop.
_LEAST_SHARE, _MOST_SHARE = 0.015, 0.7  # Of the picture, for a whole.
_LEAST_SINGLE = 0.004  # The same for a single object. Smaller ones are mostly parts.
_FREE, _STABLE, _SOLID = 0.85, 0.85, 0.68
_ALIKE, _LIKE_SIZE = 0.6, 3.3  # The cosine and the ratio of areas of two look-alikes.
_SHORTEST_CUT_OUT = 24  # Pixels along its longer side.


class CutOut(NamedTuple):
    window: tuple[slice, slice]
    mask: np.ndarray  # In the window.
    vector: np.ndarray  # Near those of its like.


class Photo(NamedTuple):
    image: np.ndarray  # uint8 [H,W,3]
    lessons: np.ndarray  # int16 [H,W,2]: the labels of wholes, and of single objects
    cut_outs: list[CutOut]

    def without_objects(self) -> "Photo":
        return self._replace(lessons=np.where(self.lessons > BACKGROUND, IGNORED, self.lessons))


def resized_label(label: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`size` is a width and a height."""
    rows, columns = (
        (np.arange(new) * 2 + 1) * old // (2 * new) for new, old in zip(size[::-1], label.shape, strict=False)
    )
    return label[rows][:, columns]


def labelled(image: np.ndarray, label: np.ndarray) -> Photo:
    label = resized_label(label, image.shape[1::-1])
    numbers = np.union1d(label, (IGNORED, BACKGROUND))
    label = (np.searchsorted(numbers, label) - 1).astype(np.int16)
    cut_outs = []
    for number, window in enumerate(ndimage.find_objects(label.clip(0)), 1):
        mask = label[window] == number
        if _can_be_cut(window, label.shape) and _solidity(mask) > _SOLID:
            look = [*image[window][mask].mean(axis=0) / 128 - 1, 2 * np.log(mask.shape[0] / mask.shape[1]), 1]
            cut_outs.append(CutOut(window, mask, np.divide(look, np.linalg.norm(look))))
    return Photo(image, np.stack([label, label], axis=-1), cut_outs)


def guessed(image: np.ndarray, guesses: Example, sure: float) -> Photo:
    """A whole is a group that stands out by itself. If it holds several look-alikes, they are taught instead."""
    size, chances = image.shape[1::-1], special.expit(guesses["objectness"])
    doubtful = np.zeros(chances.shape, bool)
    for groups in (guesses["fine"], guesses["coarse"]):
        doubtful |= (groups > 0) & (np.array(ndimage.mean(chances, groups, groups)) > _DOUBTFUL)
    wholes = np.where(resized_label(doubtful, size), IGNORED, BACKGROUND).astype(np.int16)
    cut_outs = {}
    for number, window in enumerate(ndimage.find_objects(guesses["wholes_segmentation"]), 1):
        mask = guesses["wholes_segmentation"] == number
        if window and guesses["wholes_scores"][number - 1] > _SURE_WHOLE and _LEAST_SHARE < mask.mean() < _MOST_SHARE:
            is_free, is_stable = _standing(guesses, number)
            if (is_free or is_stable) and _solidity(mask[window]) > _SOLID:
                wholes[mask] = number
                if is_free and _can_be_cut(window, mask.shape):
                    cut_outs[number] = CutOut(window, mask[window], guesses["wholes_vectors"][number - 1])
    singles, crowds, others = _singles(guesses, wholes, sure)
    wholes[np.isin(wholes, crowds)] = IGNORED
    kept = [cut_out for number, cut_out in cut_outs.items() if number not in crowds]
    return Photo(image, np.stack([wholes, singles], axis=-1), kept + others)


def _standing(guesses: Example, number: int) -> tuple[bool, bool]:
    """Whether a coarse group has only backdrop around it, and whether it is also a fine group."""
    fine, coarse, scores = guesses["fine"], guesses["coarse"], np.append(-1, guesses["wholes_scores"])
    group = coarse == number
    around = coarse[ndimage.binary_dilation(group) & ~group]
    partner = fine == np.bincount(fine[group]).argmax()
    is_stable = (group & partner).sum() > _STABLE * (group | partner).sum() and scores[number] > _SURE_WHOLE + 0.05
    return (scores[around] < scores[number] - 0.25).sum() > _FREE * around.size, is_stable


def _singles(guesses: Example, wholes: np.ndarray, sure: float) -> tuple[np.ndarray, list[int], list[CutOut]]:
    """Returns their label, the wholes that are crowds of them, and the look-alikes that can be cut out."""
    found, scores, vectors = (guesses[f"singles_{key}"] for key in ("segmentation", "scores", "vectors"))
    count = wholes.max(initial=0) + 1
    shared = np.bincount((found * count + wholes.clip(0)).ravel(), minlength=(len(scores) + 1) * count)
    shared = shared.reshape(-1, count)
    areas, hosts, host_areas = shared[1:].sum(axis=1), shared[1:].argmax(axis=1), shared.sum(axis=0)
    are_alike = (vectors @ vectors.T > _ALIKE) & (areas[:, None] < _LIKE_SIZE * areas) & ~np.eye(len(areas), dtype=bool)
    is_sure = (scores > sure) & (areas > _LEAST_SINGLE * found.size)
    is_piece = is_sure & ((hosts == 0) | (areas < 0.6 * host_areas[hosts]))
    has_twin = (are_alike & are_alike.T & is_piece & (hosts[:, None] == hosts)).any(axis=1) & is_piece
    crowds = [x for x in range(1, count) if areas[has_twin & (hosts == x)].sum() > 0.3 * host_areas[x]]

    label, cut_outs = np.where(np.isin(wholes, crowds), IGNORED, wholes), []
    for index, window in enumerate(ndimage.find_objects(found)):
        if window and (hosts[index] == 0 or hosts[index] in crowds):
            mask = found == index + 1
            label[mask] = count + index if is_piece[index] else IGNORED
            if has_twin[index] and _can_be_cut(window, mask.shape):
                around = ndimage.binary_dilation(mask, iterations=4) & ~mask
                if np.mean(wholes[around] == BACKGROUND) > 0.5:
                    cut_outs.append(CutOut(window, mask[window], vectors[index]))
    return label, crowds, cut_outs


def _can_be_cut(window: tuple[slice, slice], shape: tuple[int, ...]) -> bool:
    edges = sum((x.start < 2) + (x.stop > side - 2) for x, side in zip(window, shape, strict=True))
    return edges < 2 and max(x.stop - x.start for x in window) >= _SHORTEST_CUT_OUT


def _solidity(mask: np.ndarray) -> float:
    """The share of its convex hull that a mask fills."""
    edge = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    corners = np.concatenate([edge + step for step in ((0, 0), (0, 1), (1, 0), (1, 1))])
    return mask.sum() / spatial.ConvexHull(corners).volume


def shrunk(image: np.ndarray, longest: int) -> np.ndarray:
    picture = Image.fromarray(image)
    picture.thumbnail((longest, longest))
    return np.asarray(picture)
