"""Turns image files and arrays, as people have them, into clean uint8 pixels."""

import contextlib
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from objectwise.data.errors import UserError
from objectwise.data.example import IGNORED, MAX_PIXELS

# Pillow knows more, but some of its plug-ins run other programs.
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, struct.error)
_TOO_LARGE = "is larger than the limit of 100 megapixels. Scale it down."


def is_image(path: Path) -> bool:
    """Whether the file's first bytes are those of a format that we read."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except _DECODING_ERRORS:
        return False


@contextlib.contextmanager
def _upright(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as picture:
            check_size(picture.size, path)
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
            yield picture
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise UserError(f"{path}: {_TOO_LARGE}") from error
    except Image.UnidentifiedImageError as error:
        raise UserError(f"{path}: not an image in one of {', '.join(FORMATS)}. Convert or remove it.") from error
    except _DECODING_ERRORS as error:
        raise UserError(f"{path}: cannot be decoded ({error}). Replace or remove it.") from error


def check_size(size: tuple[int, ...], where: str | Path) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise UserError(f"{where}: {_TOO_LARGE}")


def read_image(path: Path) -> np.ndarray:
    """Returns upright uint8 pixels [H,W,1 or 3], with transparent parts black."""
    with _upright(path) as picture:
        if picture.mode.startswith("I"):
            pixels = np.asarray(picture)
            if pixels.min() < 0 or pixels.max() > 65535:
                raise UserError(f"{path}: has values outside 0 to 65535. Save it with 8 or 16 bits.")
            return from_array(pixels.astype(np.uint16), path)
        if picture.mode == "F":
            return from_array(np.asarray(picture), path)
        mode = "RGBA" if picture.has_transparency_data else "L" if picture.mode in ("1", "L") else "RGB"
        return from_array(np.asarray(picture if picture.mode == mode else picture.convert(mode)), path)


def read_label(path: Path) -> np.ndarray:
    """Returns the values of a grey or palette image: uint8 [H,W]."""
    with _upright(path) as picture:
        values = np.asarray(picture)
    if values.ndim == 3:
        colours = values[..., : 3 if values.shape[-1] >= 3 else 1]
        if (colours != colours[..., :1]).any():
            raise UserError(f"{path}: is in colour. Save labels as a grey or palette PNG with one value an object.")
        values = colours[..., 0]
    return label_from_array(values, path)


def from_array(pixels: np.ndarray, where: str | Path) -> np.ndarray:
    """Returns uint8 [H,W,1 or 3] from [H,W] or [H,W,1 to 4]: booleans, floats in [0, 1], uint16 or other integers."""
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise UserError(f"{where}: has NaN or infinite pixels. Replace them with numbers.")
    if pixels.dtype != np.uint8:
        white = 1 if pixels.dtype.kind in "bf" else 65535 if pixels.dtype.str[1:] == "u2" else 255
        low, high = float(pixels.min()), float(pixels.max())
        if low < -1e-3 or high > white + 1e-3:
            raise UserError(f"{where}: has values from {low:g} to {high:g}. Scale {pixels.dtype} pixels to 0–{white}.")
        pixels = np.round(pixels.astype(np.float32) * (255 / white)).astype(np.uint8)
    pixels = np.atleast_3d(pixels)
    if pixels.shape[-1] in (2, 4):
        return ((pixels[..., :-1] * pixels[..., -1:].astype(np.uint16) + 127) // 255).astype(np.uint8)
    return pixels


def label_from_array(values: np.ndarray, where: str | Path) -> np.ndarray:
    if not ((values >= 0) & (values <= IGNORED) & (values == np.floor(values))).all():
        raise UserError(f"{where}: labels must be whole numbers from 0 (background) to 255 (ignored). Renumber them.")
    return values.astype(np.uint8)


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
