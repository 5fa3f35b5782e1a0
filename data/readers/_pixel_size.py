"""Finds the physical size of a pixel in a TIFF file's metadata: OME's, ImageJ's, or else its resolution tags."""

import math
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import RESUNIT

_INCH = 25_400.0
_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", r"\u00b5m", "um", "micron", "microns", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("å", r"\u00c5", "angstrom"), 1e-4),
    **dict.fromkeys(("inch", "inches", "in"), _INCH),
    **dict.fromkeys(("m", "meter"), 1e6),
    **{"pm": 1e-6, "nm": 1e-3, "mm": 1e3, "cm": 1e4},
}
_TAG_UNITS = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "um"}
_PRINTERS_DPI = (72, 96, 144, 150, 200, 300, 600, 1200)


def of_series(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> np.ndarray | None:
    """Returns a stored pixel's height and width in micrometres, if the file states them."""
    for find in (_from_ome, _from_tags):
        try:
            size = np.array(find(file, series))
        except (LookupError, TypeError, ValueError, ZeroDivisionError, ElementTree.ParseError):
            continue
        if (np.isfinite(size) & (size > 0)).all():
            return size
    return None


def _from_ome(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> list[float]:
    stated = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")
    pixels = stated[file.series.index(series)].attrib
    units = [pixels.get(f"PhysicalSize{axis}Unit", "µm").lower() for axis in "YX"]
    return [float(pixels[f"PhysicalSize{axis}"]) * _MICROMETRES[unit] for axis, unit in zip("YX", units, strict=True)]


def _from_tags(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> list[float]:
    page, imagej = series.keyframe, file.imagej_metadata or {}
    unit = imagej.get("unit") or _TAG_UNITS[RESUNIT(page.resolutionunit)]
    sizes = []
    for tag, name in (("YResolution", imagej.get("yunit", unit)), ("XResolution", unit)):
        (pixels, length), micrometres = page.tags[tag].value, _MICROMETRES[str(name).lower()]
        size = micrometres * length / pixels
        sizes.append(math.nan if _is_for_print(size, micrometres) else size)
    return sizes


def _is_for_print(size: float, unit: float) -> bool:
    """Cameras and editors state a resolution for paper, or just 1, which says nothing of the specimen."""
    if unit == _INCH:
        return size >= _INCH / _PRINTERS_DPI[-1]
    is_usual = any(math.isclose(_INCH / size, dpi, rel_tol=0.015) for dpi in _PRINTERS_DPI)
    return unit == _MICROMETRES["cm"] and (size == unit or is_usual)
