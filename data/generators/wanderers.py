"""Generated clips of jointed, many-coloured things that cross a cluttered ground, pass each other and are hidden."""

import numpy as np
from PIL import Image, ImageDraw

from objectwise.data.example import Example, Rng
from objectwise.data.readers import track_clips
from objectwise.data.readers.track_clips import Cut

CUT = Cut(frames=12, side=96, objects=3)
_FINE = 2  # Pixels are drawn this many times finer, so that things move by less than one.
_THINGS, _PARTS = 4, 7


def _colours(rng: Rng, count: int, mean: np.ndarray | float, spread: float) -> list[tuple[int, ...]]:
    values = mean + spread * (rng.normal(size=(count, 1)) + rng.uniform(0.1, 0.7) * rng.normal(size=(count, 3)))
    return [tuple(colour) for colour in values.clip(0, 255).astype(int).tolist()]


def _ground(rng: Rng, side: int) -> Image.Image:
    """Overlapping patches of all sizes, whose statistics are near those of photographs."""
    count, mean = int(rng.integers(20, 250)), rng.uniform(50, 200) + rng.normal(0, 15, 3)
    picture = Image.new("RGB", (side, side), _colours(rng, 1, mean, 1)[0])
    pen, radii = ImageDraw.Draw(picture), side / 4 / np.arange(1, count + 1)[:, None] ** 0.6
    centres, radii = rng.uniform(0, side, (count, 2)), radii * np.exp(rng.normal(0, 0.8, (count, 2)))
    corners = np.hstack([centres - radii, centres + radii]).tolist()
    for index, colour in enumerate(_colours(rng, count, mean, rng.uniform(10, 60))):
        (pen.ellipse if index % 2 else pen.rectangle)(corners[index], colour)
    return picture


def _thing(rng: Rng, frames: int) -> np.ndarray:
    """Returns the corners [T,parts,4] of ellipses that swing about in a box from -0.5 to 0.5."""
    radii = np.vstack([rng.uniform(0.25, 0.45, (1, 2)), rng.uniform(0.08, 0.26, (_PARTS - 1, 2))])
    centres = rng.uniform(-1, 1, (_PARTS, 2)) * (0.5 - radii)
    phases = rng.uniform(0.2, 0.9) * np.arange(frames)[:, None, None] + rng.uniform(0, 7, (_PARTS, 2))
    swings = rng.uniform(0, 0.25) * rng.random((_PARTS, 2)) ** 2 * (np.arange(_PARTS) > 0)[:, None]
    parts = np.concatenate([centres - radii, centres + radii], axis=-1)
    low, high = np.tile(parts[:, :2].min(axis=0), 2), np.tile(parts[:, 2:].max(axis=0), 2)
    return ((parts - low) / (high - low) - 0.5) * rng.uniform(0.75, 1, 2)[[0, 1, 0, 1]] + np.tile(
        swings * np.sin(phases), 2
    )


def clip(rng: Rng, cut: Cut = CUT) -> Example:
    time, side = (np.arange(cut.frames) - (cut.frames - 1) / 2)[:, None, None], cut.side
    count, size = max(_THINGS, cut.objects), side * rng.uniform(0.12, 0.24)
    aspect = np.exp(rng.normal(-0.2, 0.25, (count, 1)) * (1, -1))
    sizes = size * aspect * np.exp(rng.normal(0, 0.15, (count, 1)) + rng.normal(0, 0.008, (count, 1)) * time)
    speeds = rng.uniform(0.02, 0.14) * (
        rng.normal(size=(count, 2)) + rng.normal(0, 0.2, (cut.frames, count, 2)).cumsum(0)
    )
    paths = (speeds * sizes * (1, 0.5)).cumsum(axis=0)
    centres = side * rng.uniform(0.18, 0.82, (count, 2)) + paths - paths.mean(axis=0)
    moves, zooms = track_clips.camera(rng, cut.frames)
    corners, scales = side * (1 - zooms[:, None]) / 2 + size * moves, 1 / zooms[:, None, None]
    centres, sizes = (centres - corners[:, None]) * scales, sizes * scales

    ground, things = _ground(rng, 2 * side), [_thing(rng, cut.frames) for _ in range(count)]
    shared = rng.uniform(20, 200) + rng.normal(0, 15, 3)
    colours = [_colours(rng, _PARTS, shared + rng.normal(0, 30), rng.uniform(15, 70)) for _ in range(count)]
    post = np.tile(side * rng.uniform(0.2, 0.8, 2), 2) + np.outer((-1, 1), size * rng.uniform(0.05, (0.4, 1.2))).ravel()
    order, (post_colour,), has_post, frames = rng.permutation(count), _colours(rng, 1, 128, 60), rng.random() < 0.4, []
    for now, (corner, zoom) in enumerate(zip(corners, zooms, strict=True)):
        view = np.clip(
            [*(corner + side / 2), *(corner + side / 2 + side * zoom)], (0, 0, 1, 1), 2 * side - np.array((1, 1, 0, 0))
        )
        picture = ground.resize((_FINE * side,) * 2, Image.Resampling.BILINEAR, tuple(view))
        pen = ImageDraw.Draw(picture)
        for index in order:
            parts = _FINE * (np.tile(centres[now, index], 2) + np.tile(sizes[now, index], 2) * things[index][now])
            for part, colour in zip(parts.tolist(), colours[index], strict=True):
                pen.ellipse(part, colour)
        if has_post:
            pen.rectangle((_FINE * (post - np.tile(corner, 2)) / zoom).tolist(), post_colour)
        frames.append(np.asarray(picture.reduce(_FINE)))
    grain = rng.integers(rng.integers(1, 12), size=(cut.frames, side, side, 1), dtype=np.uint8)
    boxes = np.concatenate([centres - sizes / 2, sizes], axis=-1)[:, : cut.objects]
    return {"frames": np.minimum(np.stack(frames), 255 - grain) + grain, "boxes": track_clips.in_view(boxes, cut)}
