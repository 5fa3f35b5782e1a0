"""Turns image files and arrays, as people have them, into clean uint8 pixels."""

import contextlib
import os
import struct
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image

from objectwise.data.errors import UserError
from objectwise.data.example import MAX_PIXELS, Example
from objectwise.data.readers import _intensity, _labels, _tiff
from objectwise.data.readers._intensity import chosen as chosen
from objectwise.data.reading import DEFAULT, Reading

pillow_heif.register_heif_opener()

# Pillow knows more, but some of its plug-ins run other programs.
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF", "HEIF")
_LOSSY = ("JPEG", "MPO", "AVIF", "HEIF")
_DECODING_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError, TypeError, ArithmeticError),
    *(struct.error, zlib.error, tifffile.TiffFileError),
)
_TOO_LARGE = "is larger than the limit of 100 megapixels. Scale it down."


def is_image(path: Path) -> bool:
    """Whether the file's first bytes are those of a format that we read."""
    try:
        if _is_tiff(path):
            return True
        with _opened(path):
            return True
    except (Image.DecompressionBombError, UserError):  # It is only too large.
        return True
    except _DECODING_ERRORS:
        return False


def is_lossy(path: Path) -> bool:
    """Whether the file's compression changes values."""
    with _naming_faults(path):
        if _is_tiff(path):
            with _opened_stack(path) as stack:
                return stack.is_lossy
        with _opened(path) as picture:
            return picture.format in _LOSSY


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(32)


def _is_tiff(path: Path) -> bool:
    return _start(path).startswith(_tiff.SIGNATURES)


@contextlib.contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise UserError(f"{path}: {_TOO_LARGE}") from error
    except Image.UnidentifiedImageError as error:
        raise UserError(f"{path}: not an image in one of {', '.join(FORMATS)}. Convert or remove it.") from error
    except _DECODING_ERRORS as error:
        raise UserError(f"{path}: cannot be decoded ({error}). Replace or remove it.") from error


def _opened(path: Path) -> Image.Image:
    with warnings.catch_warnings(action="ignore"):
        picture = Image.open(path, formats=FORMATS)
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise UserError(f"{path}: {_TOO_LARGE}")
    return picture


@contextlib.contextmanager
def _opened_stack(path: Path) -> Iterator[_tiff.Stack]:
    with _tiff.opened(path) as stack:
        for size in stack.sizes:
            check_size(size, path)
        yield stack


def _upright(picture: Image.Image, path: Path, mode: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        pixels = np.asarray(picture if picture.mode == mode else picture.convert(mode))
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    if picture.format == "PNG" and picture.mode in ("RGB", "RGBA") and _start(path)[24] == 16:
        pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow keeps only the upper 8 bits of a colour.
    return np.ascontiguousarray(_tiff.upright(pixels, orientation))


def _unscaled(picture: Image.Image, path: Path) -> np.ndarray:
    mode = "RGBA" if picture.has_transparency_data else "L" if picture.mode in ("1", "L") else "RGB"
    return _upright(picture, path, picture.mode if picture.mode[0] in "IF" else mode)


def check_size(size: tuple[int, ...], where: str | Path) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise UserError(f"{where}: {_TOO_LARGE}")


def has_channels_last(shape: tuple[int, ...], reading: Reading) -> bool:
    """Whether [H,W] or [H,W,C] can be read. More channels than rows would mean that they come first."""
    return shape[2:] <= (max(4, shape[0]) if reading.channel_number else 4,)


def read_image(path: Path, reading: Reading = DEFAULT) -> np.ndarray:
    """Returns upright uint8 pixels [H,W,1 or 3], with transparent parts black. Of many frames, it is the first."""
    return next(read_frames(path, reading))["image"]


def read_frames(path: Path, reading: Reading = DEFAULT) -> Iterator[Example]:
    """Yields an example for each page of a TIFF file or frame of an animation. Its `image` is as in `read_image`."""
    with _naming_faults(path):
        if _is_tiff(path):
            with _opened_stack(path) as stack:
                yield from stack.examples(reading)
            return
        with _opened(path) as picture:
            yield example_from_array(_unscaled(picture, path), path, reading)
            for index in range(1, _animation_length(picture)):
                picture.seek(index)
                yield example_from_array(_unscaled(picture, path), path, reading)


def frame_seconds(path: Path) -> list[float]:
    """Returns how long each frame of an animation is shown, and 0 where the file does not say."""
    seconds = [0.0] * count_frames(path)
    # Reading the frames reports any fault, after those before it.
    with contextlib.suppress(UserError), _naming_faults(path):
        if not _is_tiff(path):
            with _opened(path) as picture:
                for index in range(len(seconds)):
                    picture.seek(index)
                    picture.load()
                    seconds[index] = picture.info.get("duration", 0) / 1000
    return seconds


def _animation_length(picture: Image.Image) -> int:
    """The further pictures in a phone's JPEG or HEIC file are previews and depth maps."""
    return 1 if picture.format in ("MPO", "HEIF") else getattr(picture, "n_frames", 1)


def count_frames(path: Path, animations: bool = True) -> int:
    """Counts what `read_frames` yields, or only the pages of a TIFF file. A file that it would refuse counts as 1."""
    with contextlib.suppress(UserError), _naming_faults(path):
        if _is_tiff(path):
            with _tiff.opened(path) as stack:
                return len(stack)
        if animations:
            with _opened(path) as picture:
                return _animation_length(picture)
    return 1


def read_identities(path: Path) -> np.ndarray:
    """Returns int32 [H,W] from a mask that points out objects: 0, or an object's own value. Nothing is ignored.

    Colours are numbered from 1, and so is the one object of a mask that has only 0 and 255.
    """
    return _labels.identities(next(read_label_values(path)), path)


def read_label_values(path: Path) -> Iterator[np.ndarray]:
    """Yields the values, palette indices or colours of each page, as they are stored."""
    lossy = "changes values as it compresses them, so it cannot hold labels. Export them again as PNG."
    with _naming_faults(path):
        if _is_tiff(path):
            with _opened_stack(path) as stack:
                if stack.is_lossy:
                    raise UserError(f"{path}: JPEG {lossy}")
                yield from stack.values()
            return
        with _opened(path) as picture:
            if picture.format in _LOSSY:
                raise UserError(f"{path}: {picture.format} {lossy}")
            yield _upright(picture, path, picture.mode)


def from_array(pixels: np.ndarray, where: str | Path, reading: Reading = DEFAULT) -> np.ndarray:
    """Returns uint8 [H,W,1 or 3] from numbers of any type and range, [H,W] or [H,W,1 to 4]."""
    return example_from_array(pixels, where, reading)["image"]


def example_from_array(pixels: np.ndarray, where: str | Path, reading: Reading = DEFAULT) -> Example:
    """Returns the example whose `image` is `from_array`'s. If a channel is chosen, there may be any number."""
    levels = _intensity.levels_of([_intensity.colours_of(pixels, where, reading)], where, reading)
    return _intensity.array_example(pixels, levels, where, reading)


def on_one_scale(frames: Iterable[Any], reading: Reading) -> Iterator[tuple[Any, Reading]]:
    """Yields each frame of a video with the settings that give all frames of more than 8 bits one scale.

    A frame is a path, a PIL image or an array. An iterator cannot be measured ahead, so its scale widens when it must.
    """
    scaled = reading
    if isinstance(frames, Sequence | np.ndarray):
        if len(frames) and not reading.white_level:
            scaled = _with_levels_of(frames, reading)
        yield from ((frame, scaled) for frame in frames)
        return
    for index, frame in enumerate(frames):
        if not reading.white_level and (own := _with_levels_of([frame], reading)).white_level:
            if not scaled.white_level:
                scaled = own
            elif own.white_level > scaled.white_level:
                message = f"From frame {index}, {own.white_level:g} is white. For one scale, set white_level."
                reading.warn_once("widened", message)
                scaled = reading.with_levels(min(own.black_level, scaled.black_level), own.white_level)
        yield frame, scaled


def _with_levels_of(frames: Sequence[Any] | np.ndarray, reading: Reading) -> Reading:
    if _deep_colours(frames[0], reading) is None:  # Most videos have 8 bits, and are not read twice.
        return reading
    colours = (found for frame in frames if (found := _deep_colours(frame, reading)) is not None)
    where = Path(frames[0]).parent if isinstance(frames[0], str | os.PathLike) else "The video"
    return reading.with_levels(*_intensity.levels_of(colours, where, reading))


def _deep_colours(frame: Any, reading: Reading) -> np.ndarray | None:
    """Returns a frame's values, if they decide its scale. Whoever reads the frame reports any fault."""
    colours = None
    if isinstance(frame, str | os.PathLike):
        path = Path(frame).expanduser()
        with contextlib.suppress(UserError), _naming_faults(path):
            if _is_tiff(path):
                with _opened_stack(path) as stack:
                    colours = None if stack.stated_bits else next(stack.colours(reading))
            else:
                with _opened(path) as picture:
                    colours = _intensity.colours_of(_unscaled(picture, path), path, reading)
    elif (array := np.asarray(frame)).dtype.kind in "iu" and array.ndim in (2, 3):  # Floats are shares of white.
        colours = _intensity.colours_of(array, "A frame", reading)
    return None if colours is None or colours.dtype in (np.uint8, np.bool_) else colours


def label_from_array(values: np.ndarray, where: str | Path) -> np.ndarray:
    """Returns int32 [H,W] from values or colours: 0 for background, -1 where ignored, else an object's number."""
    return _labels.Numbering()(values, where)
