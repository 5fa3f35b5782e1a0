"""Objects as a set for ImageJ's ROI Manager. Outlines follow the pixels' edges, so ImageJ measures the same pixels."""

import io
import zipfile
from collections.abc import Iterable

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from skimage import measure

from objectwise.runner.reporting.found_object import FoundObject

_MOVE, _LINE, _CLOSE = 0, 1, 4  # The steps of a path in Java.


def roi_set(objects: Iterable[FoundObject]) -> bytes:
    """Returns a zip file, in which each object is named by its identity."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for found in objects:  # A `ZipInfo` has a fixed date, so the same objects give the same file.
            archive.writestr(zipfile.ZipInfo(f"{found.identity}.roi"), _roi(found).tobytes())
    return content.getvalue()


def _roi(found: FoundObject) -> ImagejRoi:
    left, top, width, height = map(round, found.box)
    rings = [ring + np.array([left, top]) for ring in _rings(found)]
    if len(rings) == 1:
        roi = ImagejRoi.frompoints(rings[0])
        roi.roitype, roi.options = ROI_TYPE.TRACED, roi.options & ROI_OPTIONS.SUB_PIXEL_RESOLUTION
    else:  # It has holes, or several parts.
        path = np.concatenate([_path(ring) for ring in rings], dtype=np.float32)
        roi = ImagejRoi(roitype=ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path))
    roi.name, roi.left, roi.top, roi.right, roi.bottom = str(found.identity), left, top, left + width, top + height
    return roi


def _rings(found: FoundObject) -> list[np.ndarray]:
    """Returns the x and y of the corners of each outline, from the corner of the box."""
    if found.cropped_mask is None:
        return [np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.round(found.box[2:]).astype(int)]
    rings = []
    for middles in measure.find_contours(np.pad(found.cropped_mask, 1), 0.5):  # The middle of each pixel's edge.
        here, after = middles[:-1], middles[1:]
        corners = np.where(here % 1, here, after)[(here != after).all(axis=1)]
        rings.append(corners[:, ::-1].astype(int))
    return rings


def _path(ring: np.ndarray) -> np.ndarray:
    kinds = np.where(np.arange(len(ring)), _LINE, _MOVE)
    return np.append(np.column_stack([kinds, ring]), _CLOSE)
