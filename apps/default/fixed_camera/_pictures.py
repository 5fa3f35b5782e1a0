"""Small operations on frames, which are uint8 [H,W,3]."""

import numpy as np
from PIL import Image


def scaled(picture: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """`size` is a width and a height."""
    return np.asarray(Image.fromarray(picture).resize((size[0], size[1]), Image.Resampling.BILINEAR, reducing_gap=2))


def difference(frame: np.ndarray, ground: np.ndarray) -> np.ndarray:
    apart = np.maximum(frame, ground) - np.minimum(frame, ground)
    return np.maximum(np.maximum(apart[..., 0], apart[..., 1]), apart[..., 2])


def gain_of(frame: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Returns what brings the ground to a frame's exposure and white balance: [3]."""
    return np.median(((frame[::7, ::7] + 8.0) / (ground[::7, ::7] + 8.0)).reshape(-1, 3), axis=0).astype(np.float32)
