"""Cuts annotated video into clips: small augmented ones to train on, and whole windows to score.

A clip has `frames` uint8 [T,H,W,3], and `boxes` float32 [T,K,4], which are 0 where an object is absent.
"""

import collections
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from objectwise.data.example import Example, Rng
from objectwise.data.readers.sequences import Annotated

Boxes = Mapping[int, Sequence[float]]
_STRIDES = (1, 1, 1, 2, 3)  # Frames from one of a clip's to the next.
_SIZES = (0.14, 0.3)  # The geometric mean of an object's sides, as a share of the clip's.


class Cut(NamedTuple):
    frames: int
    side: int
    objects: int


def stacked(boxes: Sequence[Boxes], identities: Sequence[int]) -> np.ndarray:
    rows = [[now.get(identity, (0, 0, 0, 0)) for identity in identities] for now in boxes]
    return np.array(rows, np.float32).reshape(len(boxes), len(identities), 4)


def windows(sequence: Annotated, length: int, start: int, stop: int) -> Iterator[tuple[int, Example]]:
    """Yields windows back to back, each with its first frame's number and objects. Only a lone one is shorter."""
    frames = itertools.islice(sequence.frames(stop), start, None)
    for first in range(start, max(stop - length + 1, min(start + 1, stop)), length):
        pixels, boxes = zip(*itertools.islice(frames, length), strict=True)
        if len(pixels) > 1 and any(boxes[0].keys() & later.keys() for later in boxes[1:]):
            yield first, {"frames": np.stack(pixels), "boxes": stacked(boxes, list(boxes[0]))}


def augmented(sequence: Annotated, stop: int, cut: Cut, count: int, rng: Rng) -> Iterator[Example]:
    """Yields about `count` clips from the first `stop` frames, of which it holds only a few at a time."""
    recent = collections.deque[tuple[Image.Image, Boxes]](maxlen=(cut.frames - 1) * max(_STRIDES) + 1)
    ends = collections.Counter(rng.integers(cut.frames - 1, stop, count).tolist() if stop >= cut.frames else ())
    for index, (pixels, boxes) in enumerate(sequence.frames(stop)):
        recent.append((Image.fromarray(pixels), boxes))
        for _ in range(ends[index]):
            stride = rng.choice([x for x in _STRIDES if (cut.frames - 1) * x < len(recent)])
            chosen = [recent[-1 - step * stride] for step in range(cut.frames)][:: rng.choice([-1, 1])]
            if chosen[0][1]:
                yield _cropped([picture for picture, _ in chosen], [boxes for _, boxes in chosen], cut, rng)


def _cropped(pictures: Sequence[Image.Image], boxes: Sequence[Boxes], cut: Cut, rng: Rng) -> Example:
    """Films one object and its nearest neighbours with a camera that may pan, shake and zoom."""
    tracks = stacked(boxes, list(boxes[0]))
    centres, anchor = tracks[..., :2] + tracks[..., 2:] / 2, rng.integers(tracks.shape[1])
    nearest = np.argsort(np.linalg.norm(centres[0] - centres[0, anchor], axis=-1))[: cut.objects]
    size, path = np.sqrt(tracks[0, anchor, 2:].prod()), centres[tracks[:, anchor, 2] > 0, anchor]
    extent = size / rng.uniform(*_SIZES) * np.exp(rng.normal(0, 0.12, 2))
    extent = np.maximum(extent, np.ptp(path, axis=0) + 1.6 * tracks[0, anchor, 2:])
    moves, zooms = camera(rng, cut.frames)
    middle = (path.min(axis=0) + path.max(axis=0)) / 2
    middle += np.clip(centres[0, nearest].mean(axis=0) - centres[0, anchor], -0.2 * extent, 0.2 * extent)
    extents = extent * zooms[:, None]
    corners = middle + size * moves - extents / 2
    frames = np.stack([_filmed(*view, cut.side) for view in zip(pictures, corners, extents, strict=True)])
    scales, tracks = (cut.side / extents)[:, None], tracks[:, nearest]
    tracks = np.concatenate([(tracks[..., :2] - corners[:, None]) * scales, tracks[..., 2:] * scales], axis=-1)
    if rng.random() < 0.5:
        frames, tracks[..., 0] = frames[:, :, ::-1], cut.side - tracks[..., 0] - tracks[..., 2]
    gains = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.1, 3)).astype(np.float32)
    frames = np.minimum(frames[..., rng.permutation(3)] * gains, 255).astype(np.uint8)
    return {"frames": frames, "boxes": in_view(tracks, cut)}


def camera(rng: Rng, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a camera's places [T,2], in object sizes, and its zooms [T]. Half of all cameras stand still."""
    moving, time = rng.random() < 0.5, np.arange(frames) - (frames - 1) / 2
    velocities = (rng.normal(0, 0.04, 2) + rng.normal(0, 0.012, (frames, 2)).cumsum(axis=0)) * (1, 0.4)
    places = velocities.cumsum(axis=0)
    return moving * (places - places.mean(axis=0)), np.exp(moving * rng.normal(0, 0.015) * time)


def _filmed(picture: Image.Image, corner: np.ndarray, extent: np.ndarray, side: int) -> np.ndarray:
    left, top = map(math.floor, corner)
    right, bottom = map(math.ceil, corner + extent + 1)
    inner = (*(corner - (left, top)), *(corner - (left, top) + extent))
    return np.asarray(picture.crop((left, top, right, bottom)).resize((side, side), Image.Resampling.BILINEAR, inner))


def in_view(tracks: np.ndarray, cut: Cut) -> np.ndarray:
    """Returns `cut.objects` tracks. An object is absent while its centre is outside, and always if it starts so."""
    centres = tracks[..., :2] + tracks[..., 2:] / 2
    seen = (tracks[..., 2] > 0) & ((centres > 0) & (centres < cut.side)).all(axis=-1)
    tracks = np.where((seen & seen[0])[..., None], tracks, 0).astype(np.float32)
    return np.pad(tracks, [(0, 0), (0, cut.objects - tracks.shape[1]), (0, 0)])
