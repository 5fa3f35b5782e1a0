"""Encodes the pictures and masks that are written."""

import io

from PIL import Image

_QUICK_FROM = 4_000_000  # Pixels. Above that, the usual compression takes seconds.


def suffix_of(picture: Image.Image) -> str:
    """Returns `.png`, or `.tif` for 32-bit labels, which no PNG holds."""
    return ".tif" if picture.mode == "I" else ".png"


def encoded(picture: Image.Image, file_format: str = "") -> bytes:
    """Returns a file's content. Without a format, it is that of `suffix_of`."""
    content = io.BytesIO()
    if file_format:
        picture.save(content, file_format)
    elif suffix_of(picture) == ".tif":
        picture.save(content, "TIFF", compression="tiff_adobe_deflate")
    else:
        picture.save(content, "PNG", compress_level=1 if picture.width * picture.height > _QUICK_FROM else 6)
    return content.getvalue()
