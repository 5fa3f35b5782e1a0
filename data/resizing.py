"""Brings images to a model's size, and its masks back to the image's."""

import numpy as np
from PIL import Image


def fit(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the image with this height, width and number of channels. It is stretched, never cropped."""
    if image.shape == shape:
        return image
    height, width, channels = shape
    picture = Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)
    # Grey first and colour last, so that a grey file and its RGB copy are rounded alike.
    picture = picture.convert("L") if channels == 1 else picture
    picture = picture.resize((width, height), Image.Resampling.BOX)
    return np.atleast_3d(np.asarray(picture.convert("RGB") if channels == 3 else picture))


def strongest_mask(masks: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Resizes masks [K,h,w] smoothly to (height, width), and returns the index of the largest at each pixel."""
    if masks.shape[1:] == size:
        return masks.argmax(axis=0).astype(np.uint8)
    strongest, highest = np.zeros(size, np.uint8), np.full(size, -np.inf, np.float32)
    for index, mask in enumerate(masks):  # One at a time: K masks of a large image would not fit in memory.
        resized = np.asarray(Image.fromarray(mask).resize((size[1], size[0]), Image.Resampling.BILINEAR))
        strongest[resized > highest] = index
        np.maximum(highest, resized, out=highest)
    return strongest
