"""Encodes the pictures and masks that are written."""

import io
from pathlib import Path

from PIL import Image

_QUICK_FROM = 4_000_000  # Pixels. Above that, the usual compression takes seconds.


def suffix_of(picture: Image.Image) -> str:
    """Returns `.png`, or `.tif` for 32-bit labels, which no PNG holds."""
    return ".tif" if picture.mode == "I" else ".png"


def encoded(picture: Image.Image, file_format: str = "") -> bytes:
    write(picture, content := io.BytesIO(), file_format)
    return content.getvalue()


def write(picture: Image.Image, file: Path | io.BytesIO, file_format: str = "") -> None:
    """Without a format, it is that of `suffix_of`."""
    if file_format:
        picture.save(file, file_format)
    elif suffix_of(picture) == ".tif":
        picture.save(file, "TIFF", compression="tiff_adobe_deflate")
    else:
        picture.save(file, "PNG", compress_level=1 if picture.width * picture.height > _QUICK_FROM else 6)
