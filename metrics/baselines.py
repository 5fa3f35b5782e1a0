"""Segmentations that need no learning, for a model to beat. Each maps a uint8 image [H,W,C] to groups [H,W]."""

import numpy as np
from scipy import cluster, ndimage
from skimage import filters, segmentation

from objectwise.data.example import border_of

_DEVIATIONS = 6  # Median absolute deviations: four standard deviations of Gaussian noise.


def off_the_ground(image: np.ndarray) -> np.ndarray:
    """Returns which pixels differ from the median colour of the image's border by more than the border's noise."""
    border = border_of(image)
    ground = np.quantile(border, 0.5, axis=0, method="lower").astype(np.int16)
    noise = np.quantile(abs(border - ground), 0.5, axis=0, method="lower")
    return (abs(image - ground) > _DEVIATIONS * noise).any(axis=-1)


def connected_components(image: np.ndarray) -> np.ndarray:
    """Groups the pixels that are not the ground by which of them touch along an edge."""
    return ndimage.label(off_the_ground(image))[0]


def otsu_watershed(image: np.ndarray) -> np.ndarray:
    """Thresholds the grey image by Otsu's method, and splits what touches by a watershed of the distance to the ground.

    The ground, which is group 0, is whichever of light and dark has most of the border. Objects are numbered from 1.
    """
    grey = ndimage.gaussian_filter(image.mean(axis=-1, dtype=np.float32), 1)
    is_light = grey > filters.threshold_otsu(grey)
    inside = ndimage.binary_fill_holes(~is_light if border_of(is_light).mean() > 0.5 else is_light)
    if inside.all() or not inside.any():
        return np.zeros(inside.shape, np.int32)
    depth = ndimage.distance_transform_edt(inside)
    radius = np.quantile(depth[inside], 0.9)  # Every length follows from it, so that objects may be of any size.
    depth = ndimage.gaussian_filter(depth, radius / 4)
    peaks = inside & (depth == ndimage.maximum_filter(depth, 2 * max(2, round(0.7 * radius)) + 1))
    groups = segmentation.watershed(-depth, ndimage.label(peaks, np.ones((3, 3)))[0], mask=inside)
    groups[(np.bincount(groups.ravel()) < radius**2 / 2)[groups]] = 0
    return segmentation.relabel_sequential(groups)[0]


def by_color(image: np.ndarray) -> np.ndarray:
    """Groups pixels by their colour, with brightness divided out and each channel rounded to four levels."""
    levels = np.round(3.0 * image / np.maximum(image.max(axis=-1, keepdims=True), 1)).astype(np.int32)
    return levels @ 4 ** np.arange(image.shape[-1], dtype=np.int32)


def by_exact_color(image: np.ndarray) -> np.ndarray:
    """Gives each colour a group, the commonest first."""
    packed = image.astype(np.int32) @ 256 ** np.arange(image.shape[-1], dtype=np.int32)
    _, groups, counts = np.unique(packed, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return ranks[groups].reshape(packed.shape)


def color_clusters(image: np.ndarray, count: int) -> np.ndarray:
    """Groups pixels by k-means on their colours."""
    colors = image.reshape(-1, image.shape[-1]).astype(float)
    centres, _ = cluster.vq.kmeans(colors, count, iter=3, rng=np.random.default_rng(0))
    return cluster.vq.vq(colors, centres)[0].reshape(image.shape[:2])


def place_clusters(image: np.ndarray, count: int) -> np.ndarray:
    """Groups the pixels that are not black by k-means on their places. Black ones are group 0."""
    lit, groups = image.any(axis=-1), np.zeros(image.shape[:2], np.int32)
    if len(places := np.argwhere(lit).astype(float)):
        centres, _ = cluster.vq.kmeans(places, min(count, len(places)), iter=8, rng=np.random.default_rng(0))
        groups[lit] = 1 + cluster.vq.vq(places, centres)[0]
    return groups
