"""Prepares video from a fixed camera as Kosiorek et al. (2018) did: what moves becomes bright on black, in crops."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import Example, Rng
from objectwise.data.readers import sequences, track_clips, video

_SAMPLED, _LOOK_AHEAD = 40, 400  # Frames for the background's median, and those that they are spread over.
_NOISE, _FULL = 14, 60  # Differences from the background that become black, and white.
_MOST_SCORED = 3


def scaled_size(shape: Sequence[int], width: int) -> tuple[int, int]:
    return max(round(shape[0] * width / shape[1]), 1), width


def small_frames(frames: Iterable[np.ndarray], width: int) -> Iterator[np.ndarray]:
    return (resizing.fit(frame, (*scaled_size(frame.shape, width), 3)) for frame in frames)


def foregrounds(small: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yields uint8 [H,W,1]. The background is the median of each 400 frames, so it follows slow changes of light."""
    remaining, earlier = iter(small), list[np.ndarray]()
    while block := list(itertools.islice(remaining, _LOOK_AHEAD)):
        recent = [*earlier, *block][-_LOOK_AHEAD:]
        background, earlier = np.median(recent[:: max(len(recent) // _SAMPLED, 1)], axis=0).astype(np.int16), block
        for frame in block:
            difference = abs(frame - background).max(axis=-1, keepdims=True)
            yield (np.clip((difference - _NOISE) / (_FULL - _NOISE), 0, 1) * 255).astype(np.uint8)


def _corner(rng: Rng, centre: np.ndarray, shape: Sequence[int], size: Sequence[int]) -> np.ndarray:
    """Returns the (row, column) of a crop that holds `centre`."""
    return np.clip(centre - rng.integers(size), 0, np.maximum(np.subtract(shape[:2], size), 0))


def _cropped(frames: Sequence[np.ndarray], corner: np.ndarray, size: Sequence[int]) -> np.ndarray:
    part = np.stack([frame[corner[0] : corner[0] + size[0], corner[1] : corner[1] + size[1]] for frame in frames])
    return np.pad(part, [(0, 0), (0, size[0] - part.shape[1]), (0, size[1] - part.shape[2]), (0, 0)])


def training_clips(
    one: video.Video, stop: int, width: int, shape: Sequence[int], count: int, rng: Rng
) -> Iterator[Example]:
    """Yields `count` clips of `shape` (T, H, W) from the first `stop` frames. Most hold something that moves."""
    length, *size = shape
    recent, ends = (
        collections.deque[np.ndarray](maxlen=length),
        collections.Counter(rng.integers(length - 1, stop, count)),
    )
    for index, frame in enumerate(foregrounds(small_frames(itertools.islice(sequences.rgb_frames(one), stop), width))):
        recent.append(frame)
        lit = np.argwhere(frame[..., 0] > 127)
        for _ in range(ends[index]):
            centre = rng.choice(lit) if len(lit) and rng.random() < 0.85 else rng.integers(frame.shape[:2])
            clip = _cropped(recent, _corner(rng, centre, frame.shape, size), size)
            yield {"frames": clip[:: rng.choice([-1, 1]), :, :: rng.choice([-1, 1])]}


def scored_clips(
    frames: Iterable[tuple[np.ndarray, Mapping[int, Sequence[float]]]], width: int, shape: Sequence[int], rng: Rng
) -> Iterator[Example]:
    """For each stretch of T frames, yields one random crop with each count from 0 to 3 that it can find.

    An object is in a crop while its box's centre is.
    """
    length, *size = shape
    scaled = ((next(small_frames([x], width)), boxes, width / x.shape[1]) for x, boxes in frames)
    for_pixels, for_boxes = itertools.tee(scaled)
    both = zip(foregrounds(x[0] for x in for_pixels), for_boxes, strict=True)
    while len(stretch := list(itertools.islice(both, length))) == length:
        pixels, boxes = [x for x, _ in stretch], [x[1] for _, x in stretch]
        tracks = track_clips.stacked(boxes, sorted(set().union(*boxes))) * stretch[0][1][2]
        wanted = set(range(_MOST_SCORED + 1))
        for _ in range(200):
            corner = _corner(rng, rng.integers(pixels[0].shape[:2]), pixels[0].shape, size)
            moved = tracks - np.array([*corner[::-1], 0, 0], np.float32)
            centres = moved[..., :2] + moved[..., 2:] / 2
            inside = (tracks[..., 2] > 0) & ((centres >= 0) & (centres < size[::-1])).all(axis=-1)
            if inside.sum(axis=1).max() <= _MOST_SCORED and (count := int(inside[0].sum())) in wanted:
                wanted.remove(count)
                yield {
                    "frames": _cropped(pixels, corner, size),
                    "boxes": (moved * inside[..., None])[:, inside.any(axis=0)],
                }
