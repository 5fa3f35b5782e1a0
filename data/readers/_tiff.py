"""Reads TIFF files as microscopes and cameras write them: of any depth, with channels, and of many pages."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from objectwise.data.errors import UserError
from objectwise.data.readers import _intensity
from objectwise.data.reading import Reading

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_PICTURE_AXES = "YXCS"  # Rows, columns, channels and samples. Any other axis, such as time or depth, counts frames.


class Stack:
    """The frames of an open file. Previews of them are left out."""

    def __init__(self, file: tifffile.TiffFile, path: Path) -> None:
        previews = ("Thumbnail", "Label", "Macro")
        self.series = [x for x in file.series if not x.keyframe.is_reduced and x.name not in previews] or file.series
        if not self.series:
            raise ValueError("it has no page")
        self.file, self.path, self.first = file, path, self.series[0].keyframe

    def __len__(self) -> int:
        return sum(map(_frame_count, self.series))

    @property
    def sizes(self) -> list[tuple[int, int]]:
        return [(series.keyframe.imagelength, series.keyframe.imagewidth) for series in self.series]

    @property
    def is_lossy(self) -> bool:
        return self.first.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)

    @property
    def stated_bits(self) -> int:
        """The depth of packed values, or 0 if it is that of their type."""
        bits = self.first.bitspersample
        return bits if bits % 8 and bits > 1 and self.first.photometric in _PLAIN else 0

    def colours(self, reading: Reading) -> Iterator[np.ndarray]:
        """Yields each frame [H,W,1 or 3] before it is scaled."""
        return (_intensity.split_alpha(self._channels(page, values, reading))[0] for page, values in self._frames())

    def values(self) -> Iterator[np.ndarray]:
        """Yields each frame [H,W,C] upright, but otherwise as it is stored."""
        return (values for _, values in self._frames())

    def pictures(self, reading: Reading) -> Iterator[np.ndarray]:
        """Yields each frame as uint8 [H,W,1 or 3], all on one scale."""
        if self.first.photometric not in (*_PLAIN, PHOTOMETRIC.PALETTE):
            yield from self._converted(reading)
            return
        levels = _intensity.levels_of(self.colours(reading), self.path, reading, self.stated_bits)
        for page, values in self._frames():
            pixels = self._channels(page, values, reading)
            if page.photometric == PHOTOMETRIC.MINISWHITE:
                yield _intensity.to_bytes(pixels, _intensity.Levels(*levels[::-1]), self.path, reading)
            else:
                yield _intensity.to_bytes(pixels, levels, self.path, reading)

    def _frames(self) -> Iterator[tuple[tifffile.TiffPage, np.ndarray]]:
        for series in self.series:
            page, axes = series.keyframe, series.axes
            # A stack may be larger than the memory.
            values = series.asarray(out="memmap" if _frame_count(series) > 1 else None)
            inner = [axes.index(axis) for axis in _PICTURE_AXES if axis in axes]
            values = values.transpose(*(index for index in range(len(axes)) if index not in inner), *inner)
            for index in np.ndindex(values.shape[: -len(inner)]):
                frame = np.array(values[index]).reshape(page.imagelength, page.imagewidth, -1)
                yield page, upright(frame, page.tags.valueof("Orientation", 1))

    def _channels(self, page: tifffile.TiffPage, values: np.ndarray, reading: Reading) -> np.ndarray:
        """Returns grey or red, green and blue, and after those the opacity if the file has one."""
        count = values.shape[-1]
        if page.photometric == PHOTOMETRIC.PALETTE and count == 1 and page.colormap is not None:
            colours = page.colormap.T
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[values[..., 0].astype(int)]
        if count in (2, 4) and EXTRASAMPLE.UNASSALPHA in page.extrasamples:
            return values
        if count in (2, 4) and EXTRASAMPLE.ASSOCALPHA in page.extrasamples:  # Its colours are on black already.
            alpha = values[..., -1:]
            plain = values[..., :-1] / np.where(alpha, alpha, 1) * alpha.max()
            return np.dstack([plain if values.dtype.kind == "f" else plain.round(), alpha]).astype(values.dtype)
        if count > 3:
            reading.warn_once(
                "channels",
                f"{self.path}: has {count} channels, and only the first three are read, as red, green and blue. "
                "To use others, save those alone.",
            )
        return np.dstack([values, np.zeros_like(values[..., 0])]) if count == 2 else values[..., :3]

    def _converted(self, reading: Reading) -> Iterator[np.ndarray]:
        """Pillow knows the colour spaces of print and JPEG, and turns the pages itself."""
        # Given a path, it would map the file to memory and lose the turn.
        with self.path.open("rb") as file, Image.open(file, formats=["TIFF"]) as picture:
            for page in (page for series in self.series for page in series.pages if page):
                picture.seek(page.index)
                pixels = np.asarray(picture.convert("RGB"))
                yield _intensity.to_bytes(pixels, _intensity.Levels(0, 255), self.path, reading)


def _frame_count(series: tifffile.TiffPageSeries) -> int:
    return math.prod(size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in _PICTURE_AXES)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an orientation of TIFF or EXIF, from 1 to 8."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Stack]:
    with tifffile.TiffFile(path, _multifile=False) as file:  # An OME-TIFF file would open the others that it names.
        stack = Stack(file, path)
        if _next_page_offset(file):
            raise UserError(f"{path}: truncated after {len(file.pages)} pages. Copy it again.")
        yield stack


def _next_page_offset(file: tifffile.TiffFile) -> int:
    """It is 0 after the last page. Of a file that breaks off, tifffile only logs the pages that are missing."""
    if (place := file.pages.next_page_offset) is None:
        return 0
    file.filehandle.seek(place)
    return int.from_bytes(file.filehandle.read(file.tiff.offsetsize))
