"""Cuts out whole objects that move. Motion says where to look, and a model of photographs parts those side by side."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import ndimage

from objectwise.apps.default.fixed_camera._lessons import CutOut
from objectwise.apps.default.fixed_camera._pictures import difference, gain_of
from objectwise.metrics.boxes import pairwise_iou
from objectwise.runner.reporting.progress import progress_bar

_CHANGED, _FAINT = 18, 12  # Of 255.
_EVENED = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8)  # Brings out differences in the dark.
_FEWEST_PIXELS, _LEAST_SHARE = 40, 0.12  # Of a blob, and of the usual blob's.
_RESTLESS = 2.2  # A pixel must change by this many times its usual change too.
_GREY, _VEIL = (
    140.0,
    0.65,
)  # Covers what stands still, so that what moves stands out. Opaque, it would make leaves objects.
_TAIL = 0.2  # Of an object's fullest column.
_MOST_LOOKS = 130
_SURE, _SLACK = 0.65, 0.06  # A detector's score, and the share of its box by which an object may stick out.
_MOVING, _MOST_BEYOND = 0.5, 0.25  # Shares of an object: that must move, and that may move above and below it.

Window = tuple[slice, slice]


def blobs_in(frames: Sequence[np.ndarray], ground: np.ndarray) -> list[np.ndarray]:
    """Numbers the joined parts of what differs from the ground, in each frame. Leaves always do, and must do more."""
    lit = ((ground * gain_of(frame, ground)).clip(0, 255).astype(np.uint8) for frame in frames)
    changes = np.stack([difference(_EVENED[frame], _EVENED[x]) for frame, x in zip(frames, lit, strict=True)])
    usual = np.sort(changes, axis=0, kind="stable")[len(frames) // 3].astype(np.float32)
    allowance, blobs = _RESTLESS * ndimage.maximum_filter(ndimage.uniform_filter(usual, 3), 3), []
    for change in changes:
        # A faint change counts above and below a strong one, as that of a dark coat before a dark wall does.
        is_near = ndimage.maximum_filter(ndimage.uniform_filter(change, 3) > _CHANGED + allowance, (15, 3))
        changed = is_near & (change > _FAINT + allowance / 2)
        changed = ndimage.minimum_filter(ndimage.maximum_filter(changed, (5, 3)), (7, 5))
        blobs.append(ndimage.label(ndimage.maximum_filter(changed, 3))[0])
    return blobs


def cut_outs(
    frames: Sequence[np.ndarray], blobs: Sequence[np.ndarray], split: Callable[[np.ndarray], np.ndarray]
) -> list[CutOut]:
    """`split` takes a picture to its segmentation."""
    found = [
        (index, number, window, int(np.count_nonzero(labels[window] == number)))
        for index, labels in enumerate(blobs)
        for number, window in enumerate(ndimage.find_objects(labels), 1)
        if _area(window) >= _FEWEST_PIXELS
    ]
    if not found:
        return []
    areas = np.array([area for *_, area in found], float)
    usual = np.quantile(areas, 0.3, weights=areas, method="inverted_cdf")
    found = [x for x in found if x[3] >= max(_LEAST_SHARE * usual, _FEWEST_PIXELS)]
    turns = np.random.default_rng(0).exponential(size=len(found)) / np.minimum([x[3] for x in found], usual)
    chosen = [found[index] for index in np.argsort(turns)[:_MOST_LOOKS]]
    pieces = [
        piece
        for index, number, window, _ in progress_bar(chosen, desc="cutting out", unit=" blobs", delay=2, leave=False)
        for piece in _objects_of(frames[index], blobs[index] == number, window, split)
    ]
    return _without_odd_ones(pieces) if pieces else []


def _area(window: Window) -> int:
    return (window[0].stop - window[0].start) * (window[1].stop - window[1].start)


def _objects_of(
    frame: np.ndarray, blob: np.ndarray, window: Window, split: Callable[[np.ndarray], np.ndarray]
) -> Iterator[CutOut]:
    """Objects stand side by side, while the parts of one lie above each other."""
    sides = np.array([x.stop - x.start for x in window])
    margins = ((np.maximum(1.5 * sides, sides[::-1]) - sides) // 2).astype(int)
    rows, columns = (slice(max(x.start - more, 0), x.stop + more) for x, more in zip(window, margins, strict=True))
    picture, moving = frame[rows, columns], blob[rows, columns]
    shown = ndimage.uniform_filter(ndimage.maximum_filter(moving, max(sides) // 14 + 1) * 1.0, max(sides) // 10 + 1)
    segmentation = split((_GREY + (1 - _VEIL * (1 - shown[..., None])) * (picture - _GREY)).astype(np.uint8))
    for number in range(1, segmentation.max() + 1):
        whole = segmentation == number
        if (whole & moving).sum() < max(_MOVING * whole.sum(), _FEWEST_PIXELS):
            continue
        mask = _without_tails(whole & moving)
        down, across = ndimage.find_objects(mask.astype(np.uint8))[0]
        own_columns = moving[:, mask.sum(axis=0) > 0.3 * (down.stop - down.start)]
        beyond = own_columns.sum() - own_columns[down].sum()
        top, bottom = rows.start + down.start, rows.start + down.stop
        is_cut = min(
            top, columns.start + across.start, len(frame) - bottom, frame.shape[1] - columns.start - across.stop
        )
        if beyond < _MOST_BEYOND * mask.sum() and is_cut > 1 and mask[down, across].mean() > 0.3:
            pixels = np.dstack([picture, mask * np.uint8(255)])[down, across]
            yield CutOut(pixels, bottom / len(frame), (bottom - top) / len(frame))


def _without_tails(mask: np.ndarray) -> np.ndarray:
    """Cuts off what is low and lies to a side, as a shadow does."""
    heights = mask.sum(axis=0)
    runs = np.cumsum(heights < _TAIL * heights.max())
    return mask & (runs == runs[heights.argmax()])


def _without_odd_ones(pieces: Sequence[CutOut]) -> list[CutOut]:
    """Drops those that are short for their place in the picture, which are limbs, and the widest, which are pairs."""
    feet, heights = np.array([(x.foot, x.height) for x in pieces]).T
    aspects = np.array([x.pixels.shape[1] / len(x.pixels) for x in pieces])
    weights = heights * np.exp(-(((feet[:, None] - feet) / 0.06) ** 2) / 2)
    usual = np.array([np.quantile(heights, 0.6, weights=x, method="inverted_cdf") for x in weights])
    is_tall = (heights > 0.72 * usual) & (
        heights > 0.35 * np.quantile(heights, 0.5, weights=heights, method="inverted_cdf")
    )
    is_kept = is_tall & (aspects < 1.35 * np.quantile(aspects[is_tall], 0.35))
    return [piece for piece, kept in zip(pieces, is_kept, strict=True) if kept]


def lone_ones(frame: np.ndarray, blobs: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> Iterator[CutOut]:
    """Cuts out what moves in the boxes that a detector is sure of, where they touch no other and no edge."""
    for box, score, overlaps in zip(boxes, scores, pairwise_iou(boxes, boxes), strict=True):
        start, end = np.rint([box[:2] - _SLACK * box[2:], box[:2] + (1 + _SLACK) * box[2:]]).astype(int)[:, ::-1]
        if score > _SURE and (overlaps > 0.05).sum() == 1 and start.min() > 0 and (end < blobs.shape).all():
            window = np.s_[start[0] : end[0], start[1] : end[1]]
            if (mask := _without_tails(blobs[window] > 0)).mean() > 0.25:
                down, across = ndimage.find_objects(mask.astype(np.uint8))[0]
                pixels = np.dstack([frame[window], mask * np.uint8(255)])[down, across]
                yield CutOut(pixels, (start[0] + down.stop) / len(frame), len(pixels) / len(frame))
