"""Reads `.npz` files one image at a time."""

import contextlib
import functools
import itertools
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, numbered
from objectwise.data.readers import _intensity, images
from objectwise.data.reading import DEFAULT, Reading

_IMAGE_KEYS = ("images", "image", "x", "arr_0")
_LABEL_KEYS = ("masks", "mask", "labels", "label")


class _Rows:
    """The entries along the first axis of one array in the archive."""

    def __init__(self, file: IO[bytes], where: str) -> None:
        read_header = np.lib.format.read_array_header_1_0
        if np.lib.format.read_magic(file) != (1, 0):
            read_header = np.lib.format.read_array_header_2_0
        self.file, self.where = file, where
        self.shape, self.by_column, self.dtype = read_header(file)

    def __iter__(self) -> Iterator[np.ndarray]:
        if self.dtype.kind not in "buif":
            raise UserError(f"{self.where}: holds {self.dtype} values, and nothing is unpickled. Save numbers.")
        if self.by_column:  # No entry is stored in one piece.
            yield from np.frombuffer(self.file.read(), self.dtype).reshape(self.shape, order="F")
            return
        for _ in range(self.shape[0]):
            data = self.file.read(math.prod(self.shape[1:]) * self.dtype.itemsize)
            yield np.frombuffer(data, self.dtype).reshape(self.shape[1:])


def items(path: Path, labels: bool, reading: Reading = DEFAULT) -> Iterator[Item]:
    """Yields `images` [N,H,W] or [N,H,W,C], with `masks` [N,H,W] where the file has them."""
    try:
        with zipfile.ZipFile(path) as archive, contextlib.ExitStack() as stack:
            keys = [name.removesuffix(".npy") for name in archive.namelist()]

            def arrays(wanted: tuple[str, ...]) -> Iterator[_Rows]:
                for key in wanted:
                    if key in keys:
                        yield _Rows(stack.enter_context(archive.open(f"{key}.npy")), f"{path}, {key}")

            pixels = next(arrays(_IMAGE_KEYS), None)
            if pixels is None:
                raise UserError(f"{path}: has no array called images, only {keys}. Use np.savez(path, images=...).")
            _check_images(pixels, reading)
            colours = (_intensity.colours_of(image, pixels.where, reading) for image in next(arrays(_IMAGE_KEYS)))
            levels = _intensity.levels_of(colours, pixels.where, reading)
            # An array with one number for each image holds classes, not masks.
            masks = next((rows for rows in arrays(_LABEL_KEYS) if len(rows.shape) > 1), None) if labels else None
            if masks and masks.shape not in (pixels.shape[:3], (*pixels.shape[:3], 1)):
                raise UserError(f"{masks.where}: has shape {masks.shape}. Give it the images' {pixels.shape[:3]}.")
            for index, (image, label) in enumerate(zip(pixels, masks or itertools.repeat(None), strict=False)):
                yield numbered(index, functools.partial(_load, image, label, f"{path}, image {index}", levels, reading))
    except UserError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, KeyError, OSError) as error:
        raise UserError(f"{path}: a damaged or truncated .npz file ({error}). Save it again.") from error


def _check_images(pixels: _Rows, reading: Reading) -> None:
    shape = pixels.shape
    if pixels.dtype.kind in "buif":
        if len(shape) not in (3, 4) or not images.has_channels_last(shape[1:], reading) or 0 in shape:
            cure = "Save images as [N,H,W] or [N,H,W,C]. With more than 4 channels, give --channel."
            raise UserError(f"{pixels.where}: has shape {shape}. {cure}")
        images.check_size(shape[1:3], pixels.where)


def _load(
    image: np.ndarray, label: np.ndarray | None, where: str, levels: _intensity.Levels, reading: Reading
) -> Example:
    example = _intensity.array_example(image, levels, where, reading)
    if label is not None:
        example["label"] = images.label_from_array(label.reshape(image.shape[:2]), where)
    return example
