"""Reads TIFF files as microscopes and cameras write them: of any depth, with channels, and of many pages."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.data.readers import _intensity, _pixel_size
from objectwise.data.reading import Reading

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_PICTURE_AXES = "YXCS"  # Rows, columns, channels and samples. Any other axis, such as time or depth, counts frames.
_TURNED = (5, 6, 7, 8)  # The orientations that swap rows and columns.
_PAGES_AS_CHANNELS = "If its {} pages are channels, save it as an ImageJ hyperstack or an OME-TIFF file that says so"


class Stack:
    """The frames of an open file. Previews of them are left out."""

    def __init__(self, file: tifffile.TiffFile, path: Path) -> None:
        previews = ("Thumbnail", "Label", "Macro")
        self.series = [x for x in file.series if not x.keyframe.is_reduced and x.name not in previews] or file.series
        if not self.series:
            raise ValueError("it has no page")
        self.file, self.path, self.first = file, path, self.series[0].keyframe
        self._stored_pixel_size = functools.cache(functools.partial(_pixel_size.of_series, file))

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
        shown = (self._channels(series.keyframe, values, reading) for series, values in self._frames())
        return (_intensity.split_alpha(pixels)[0] for pixels in shown)

    def values(self) -> Iterator[np.ndarray]:
        """Yields each frame [H,W,C] upright, but otherwise as it is stored."""
        return (values for _, values in self._frames())

    def examples(self, reading: Reading) -> Iterator[Example]:
        """Yields each frame, with all images on one scale."""
        if self.first.photometric not in (*_PLAIN, PHOTOMETRIC.PALETTE):
            yield from self._converted(reading)
            return
        levels = _intensity.levels_of(self.colours(reading), self.path, reading, self.stated_bits)
        for series, values in self._frames():
            page = series.keyframe
            shown = self._channels(page, values, reading)
            has_opacity = shown.shape[-1] in (2, 4)
            measured = shown[..., :-1] if has_opacity else self._measured(page, values)
            scale = _intensity.Levels(*levels[::-1]) if page.photometric == PHOTOMETRIC.MINISWHITE else levels
            yield self._pixel_size(series) | _intensity.example(shown, measured, scale, self.path, reading)

    def _pixel_size(self, series: tifffile.TiffPageSeries) -> Example:
        if (size := self._stored_pixel_size(series)) is None:
            return {}
        return {"pixel_size": size[::-1] if series.keyframe.tags.valueof("Orientation", 1) in _TURNED else size}

    def _frames(self) -> Iterator[tuple[tifffile.TiffPageSeries, np.ndarray]]:
        for series in self.series:
            page, axes = series.keyframe, series.axes
            # A stack may be larger than the memory.
            values = series.asarray(out="memmap" if _frame_count(series) > 1 else None)
            inner = [axes.index(axis) for axis in _PICTURE_AXES if axis in axes]
            values = values.transpose(*(index for index in range(len(axes)) if index not in inner), *inner)
            for index in np.ndindex(values.shape[: -len(inner)]):
                frame = np.array(values[index], copy=isinstance(values, np.memmap) or None)
                frame = frame.reshape(page.imagelength, page.imagewidth, -1)
                yield series, upright(frame, page.tags.valueof("Orientation", 1))

    def _measured(self, page: tifffile.TiffPage, values: np.ndarray) -> np.ndarray:
        """Returns every channel. ImageJ's palette only tints one, but any other holds the picture's colours."""
        return values if self.file.is_imagej else _without_palette(page, values)

    def _channels(self, page: tifffile.TiffPage, values: np.ndarray, reading: Reading) -> np.ndarray:
        """Returns grey or red, green and blue, and after those the opacity if the file has one."""
        if reading.channel_number:
            cure = _PAGES_AS_CHANNELS.format(len(self)) if len(self) > 1 else ""
            return _intensity.chosen(self._measured(page, values), self.path, reading, cure)
        values = _without_palette(page, values)
        count = values.shape[-1]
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
                "To split on any one, give --channel.",
            )
        return np.dstack([values, np.zeros_like(values[..., 0])]) if count == 2 else values[..., :3]

    def _converted(self, reading: Reading) -> Iterator[Example]:
        """Pillow knows the colour spaces of print and JPEG, and turns the pages itself."""
        # Given a path, it would map the file to memory and lose the turn.
        with self.path.open("rb") as file, Image.open(file, formats=["TIFF"]) as picture:
            for series, page in ((one, page) for one in self.series for page in one.pages if page):
                picture.seek(page.index)
                pixels, levels = np.asarray(picture.convert("RGB")), _intensity.Levels(0, 255)
                yield self._pixel_size(series) | _intensity.array_example(pixels, levels, self.path, reading)


def _without_palette(page: tifffile.TiffPage, values: np.ndarray) -> np.ndarray:
    if page.photometric != PHOTOMETRIC.PALETTE or values.shape[-1] != 1 or page.colormap is None:
        return values
    colours = page.colormap.T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[values[..., 0].astype(int)]


def _frame_count(series: tifffile.TiffPageSeries) -> int:
    return math.prod(size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in _PICTURE_AXES)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an orientation of TIFF or EXIF, from 1 to 8."""
    pixels = pixels.swapaxes(0, 1) if orientation in _TURNED else pixels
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
