"""Turns pixels of any depth into uint8, by the one rule that `docs/your_data.md` states."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import WHITES, Example, border_of
from objectwise.data.reading import Reading

_FAINTEST = 0.01  # Floats that all stay below it are in some unit of their own, not shares of white.
_ROUNDING = 1e-3


class Levels(NamedTuple):
    black: float
    white: float


def levels_of(pictures: Iterable[np.ndarray], where: str | Path, reading: Reading, bits: int = 0) -> Levels:
    """Returns one scale for all the pictures of a file. `bits` is their depth, if the file states an unusual one."""
    low, high, whole, floats = np.inf, -np.inf, True, False
    for picture in pictures:
        if picture.dtype in (np.uint8, np.bool_) and not bits:
            return Levels(0, 255 if picture.dtype == np.uint8 else 1)
        if reading.white_level:
            return Levels(reading.black_level, reading.white_level)
        if bits and not reading.own_range:
            return Levels(0, 2**bits - 1)
        if floats := picture.dtype.kind == "f":
            whole = whole and bool((picture == np.floor(picture)).all())
        if picture.size and np.isfinite(picture).all():  # Any other is refused when it is read.
            lowest, highest = _range(picture, whole and not reading.own_range)
            low, high = min(low, lowest), max(high, highest)
    if reading.own_range and high > low:
        return Levels(low, high)
    if high < low or low == high == 0 or (floats and low >= -_ROUNDING and _FAINTEST <= high <= 1 + _ROUNDING):
        return Levels(0, 1)
    if whole and low >= 0 and high <= WHITES[-1]:
        levels = Levels(0, next(white for white in WHITES if high <= white))
        kind = f"white {levels.white}"
    else:
        levels, kind = Levels(low, high if high > low else low + abs(low)), "stretched"
    if levels not in ((0, WHITES[0]), (0, WHITES[-1])):
        reading.warn_once(
            kind,
            f"{where}: has values from {low:g} to {high:g}, so {levels.black:g} is read as black and {levels.white:g} "
            "as white. Each file or video is scaled by itself. To scale all alike, set --config.white_level "
            "and --config.black_level.",
        )
    return levels


def _range(picture: np.ndarray, whole: bool) -> tuple[float, float]:
    """Returns the lowest and the highest value, but for those of a sensor's hot and dead pixels."""
    low, high = _range_without_strays(picture)
    if whole and picture.min() >= 0 and high <= WHITES[-1]:
        return float(picture.min()), high
    # These values are stretched, so only those far from all others are given up.
    reach = (high - low) or np.inf
    near = picture[(picture >= np.float64(low - reach)) & (picture <= np.float64(high + reach))]
    return float(near.min()), float(near.max())


def _range_without_strays(picture: np.ndarray) -> tuple[float, float]:
    """Passes over a thousandth of the values at each end, unless they fill a square of 2×2, as a small object does."""
    spare = (picture.size + 900) // 1000
    ends = [spare, picture.size - 1 - spare]
    low, high = np.partition(picture, ends, axis=None)[ends]
    if min(picture.shape[:2]) > 1:
        corners = picture[1:, 1:], picture[1:, :-1], picture[:-1, 1:], picture[:-1, :-1]
        low = min(low, functools.reduce(np.maximum, corners).min())
        high = max(high, functools.reduce(np.minimum, corners).max())
    return float(low), float(high)


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns [H,W,1 or 3], and the opacity [H,W,1] if there is one, from [H,W] or [H,W,1 to 4]."""
    pixels = np.atleast_3d(pixels)
    return (pixels[..., :-1], pixels[..., -1:]) if pixels.shape[-1] in (2, 4) else (pixels, None)


def chosen(pixels: np.ndarray, where: str | Path, reading: Reading, cure: str = "") -> np.ndarray:
    """Returns the one channel [H,W,1] that the settings choose, or else all. Opacity counts as a channel."""
    pixels, number = np.atleast_3d(pixels), reading.channel_number
    if number > (count := pixels.shape[-1]):
        has, cure = ("1 channel", cure or "Give --channel=1") if count == 1 else (f"{count} channels", "")
        cure = cure or f"Give one from 1 to {count}"
        raise UserError(f"{where}: has {has}, so --channel={reading.channel} is not there. {cure}.")
    return pixels[..., number - 1 : number] if number else pixels


def colours_of(pixels: np.ndarray, where: str | Path, reading: Reading) -> np.ndarray:
    """Returns the values [H,W,1 or 3] that decide an array's scale."""
    return split_alpha(chosen(pixels, where, reading))[0]


def array_example(pixels: np.ndarray, levels: Levels, where: str | Path, reading: Reading) -> Example:
    """Returns the example of [H,W] or [H,W,C]. Unless a channel is chosen, the last of 2 or 4 is the opacity."""
    values = np.atleast_3d(pixels) if reading.channel_number else split_alpha(pixels)[0]
    return example(chosen(pixels, where, reading), values, levels, where, reading)


def example(shown: np.ndarray, values: np.ndarray, levels: Levels, where: str | Path, reading: Reading) -> Example:
    """Takes the channels that the model is to see, with any opacity, and all those that are to be measured."""
    image = np.ascontiguousarray(_to_bytes(shown, levels, where, reading))
    found = {"image": image}
    if values.dtype != np.uint8 or not np.array_equal(image, values):
        found["values"] = values.view(np.uint8) if values.dtype == np.bool_ else values
    if reading.pixel_size:
        found["pixel_size"] = np.full(2, reading.pixel_size, np.float64)
    return found


def _to_bytes(pixels: np.ndarray, levels: Levels, where: str | Path, reading: Reading) -> np.ndarray:
    """Returns uint8 [H,W,1 or 3]. Transparent parts are black, whether or not the rest is inverted."""
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise UserError(f"{where}: has NaN or infinite pixels. Replace them with numbers.")
    colours, alpha = split_alpha(pixels)
    colours = _scaled(colours, levels)
    colours = 255 - colours if reading.invert else colours
    if alpha is not None:
        opaque = next((white for white in (1, *WHITES) if alpha.max() <= white), alpha.max())
        alpha = alpha if alpha.dtype == np.uint8 else _scaled(alpha, Levels(0, opaque))
        colours = ((colours * alpha.astype(np.uint16) + 127) // 255).astype(np.uint8)
        if alpha.any() and not alpha.all() and colours.max() < 32:
            _warn_of_ground(where, reading, "is dark on a transparent ground, which is read as black too")
    if reading.expects_dark_ground and _border_brightness(colours) > 160:
        _warn_of_ground(where, reading, "has a light ground, but this model looks for bright objects on black")
    return colours


def _scaled(values: np.ndarray, levels: Levels) -> np.ndarray:
    if values.dtype == np.uint8 and levels == (0, 255):
        return values
    exact = values.astype(np.result_type(values.dtype, np.float32))
    exact -= levels.black  # In place, as a micrograph's floats may take a gigabyte.
    exact *= 255 / (levels.white - levels.black)
    return exact.clip(0, 255, out=exact).round(out=exact).astype(np.uint8)


def _border_brightness(colours: np.ndarray) -> float:
    return float(np.median(border_of(colours).max(axis=-1)))


def _warn_of_ground(where: str | Path, reading: Reading, cause: str) -> None:
    if reading.invert:
        reading.warn_once(cause, f"{where}: once inverted, it {cause}. Set --config.invert=false.")
    else:
        reading.warn_once(cause, f"{where}: {cause}. Set --config.invert=true to swap dark and light.")
