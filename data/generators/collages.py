"""Generated clips that look more like video than `wanderers` do: things and grounds cut from photographs.

Things change shape, size and light, resemble the ground or each other, are hidden, and leave. The camera may follow
them. The photographs are scikit-learn's two samples, by Daniel Buechele under CC BY 2.0.
"""

import functools
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from objectwise.data.example import Example, Rng
from objectwise.data.readers import track_clips

CUT = track_clips.Cut(frames=24, side=112, objects=4)
_GROUND, _SPRITE, _PARTS = 256, 40, 8  # Two sides in pixels, and the most parts of a thing.
_BILINEAR = Image.Resampling.BILINEAR


@functools.cache
def _photographs() -> list[Image.Image]:
    from sklearn.datasets import load_sample_images

    return [Image.fromarray(pixels) for pixels in load_sample_images().images]


def _texture(rng: Rng, side: int, least_zoom: float = 0.5) -> np.ndarray:
    """Returns part of a photograph [side,side,3], with its colours mixed anew, a mean of 0 and about unit contrast."""
    picture = _photographs()[int(rng.random() < 0.25)]
    extent = np.minimum(side * least_zoom * np.exp(rng.uniform(0, 1.8) + rng.normal(0, 0.3, 2)), picture.size)
    corner = rng.uniform(0, picture.size - extent)
    pixels = np.asarray(picture.resize((side, side), _BILINEAR, (*corner, *(corner + extent - 1e-3))), np.float32)
    pixels = np.rot90(pixels, int(rng.integers(4))) @ (
        rng.choice([-1, 1]) / 3 + rng.normal(0, rng.uniform(0, 0.18), (3, 3))
    )
    return (pixels - pixels.mean(axis=(0, 1))) / (pixels.std(axis=(0, 1)).mean() + 8)


def _colours(rng: Rng, count: int, mean: np.ndarray, spread: float) -> np.ndarray:
    saturation = rng.uniform(0.05, 0.8, (count, 1)) ** 2
    return (mean + spread * (rng.normal(size=(count, 1)) + 1.5 * saturation * rng.normal(size=(count, 3)))).clip(5, 250)


def _ink(colour: np.ndarray) -> tuple[int, ...]:
    return tuple(colour.astype(int).tolist())


def _picture(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _ground(rng: Rng, mean: np.ndarray) -> Image.Image:
    """Patches and lines of all sizes, under a texture."""
    count, picture = int(np.exp(rng.uniform(2, 5.5))), Image.new("RGB", (_GROUND, _GROUND), _ink(mean))
    pen, radii = ImageDraw.Draw(picture), _GROUND / 3 / np.arange(1, count + 1)[:, None, None] ** 0.6
    points = rng.uniform(0, _GROUND, (count, 1, 2)) + radii * rng.normal(0, 0.8, (count, 3, 2))
    for index, (corners, colour) in enumerate(
        zip(points, _colours(rng, count, mean, rng.uniform(15, 60)), strict=True)
    ):
        if index % 4 < 2:
            (pen.ellipse, pen.rectangle)[index % 4]([*corners.min(axis=0), *corners.max(axis=0)], _ink(colour))
        elif index % 4 == 2:
            pen.polygon(corners.ravel().tolist(), _ink(colour))
        else:
            pen.line(
                [*corners[0], *(corners[0] + 4 * (corners[1] - corners[0]))], _ink(colour), int(rng.integers(1, 4))
            )
    patches = np.asarray(picture.filter(ImageFilter.BoxBlur(rng.uniform(0, 1))))
    return _picture(patches + rng.uniform(5, 50) * _texture(rng, _GROUND, least_zoom=0.8))


def _wave(rng: Rng, *shape: int, fastest: float = 0.25) -> np.ndarray:
    """Returns smooth swings [T,*shape], between -1 and 1."""
    time = np.arange(CUT.frames).reshape(-1, *[1] * len(shape))
    return np.sin(rng.uniform(0.02, fastest, shape) * time + rng.uniform(0, 7, shape))


def _sprites(rng: Rng, colours: np.ndarray) -> Iterator[Image.Image]:
    """Yields a thing in each frame, which just fills its picture. Half are rigid, with their parts on their body."""
    rigid, count = rng.random() < 0.5, int(rng.integers(2, _PARTS + 1))
    radii = rng.uniform(0.05, 0.33, (count, 2))
    radii[0] = rng.uniform(0.38, 0.5, 2) if rigid else rng.uniform(0.2, 0.42, 2)
    centres = rng.uniform(-1, 1, (count, 2)) * (0.5 - radii)
    centres = centres + rng.uniform(0, 0.2) * _wave(rng, count, 2, fastest=0.1 if rigid else 0.7) * (0.5 - radii) * 2
    parts = np.concatenate([centres - radii, centres + radii], axis=-1)
    low, high = np.tile(parts[..., :2].min(axis=1), 2)[:, None], np.tile(parts[..., 2:].max(axis=1), 2)[:, None]
    parts, square = (parts - low) / (high - low) * (_SPRITE - 1), rng.random(count) < (0.6 if rigid else 0.2)
    texture = np.pad(rng.uniform(8, 50) * _texture(rng, 2 * _SPRITE), [(0, 0), (0, 0), (0, 1)]).astype(np.int16)
    slides = (_SPRITE / 2 * (1 + rng.random() ** 2 * _wave(rng, 2, fastest=0.1))).astype(int)
    lights = np.exp(rng.uniform(0, 0.35) * _wave(rng, 1, 1))
    for corners, (x, y), lit in zip(parts.tolist(), slides, (colours * lights).clip(0, 255), strict=True):
        pen = ImageDraw.Draw(picture := Image.new("RGBA", (_SPRITE, _SPRITE)))
        for part, is_square, colour in zip(corners, square, lit, strict=False):
            (pen.rectangle if is_square else pen.ellipse)(part, _ink(colour))
        yield _picture(np.asarray(picture) + texture[y : y + _SPRITE, x : x + _SPRITE])


def _paths(rng: Rng, count: int) -> np.ndarray:
    """Returns boxes [T,count,4]. Each thing starts near its own quarter of the frame."""
    side, growth = CUT.side, rng.uniform(0, 0.5, (count, 1)) * _wave(rng, count, 1, fastest=0.12)
    sizes = side * rng.uniform(0.14, 0.22) * np.exp(rng.normal(0, 0.15, (count, 2)))
    sizes = sizes * np.exp(growth + rng.uniform(0, 0.3, (count, 1)) * _wave(rng, count, 2, fastest=0.15))
    quarters = np.resize([(0.28, 0.28), (0.72, 0.72), (0.28, 0.72), (0.72, 0.28)], (count, 2))
    moves = (
        rng.uniform(0.1, 1, (count, 1)) ** 2
        * side
        * (0.25 * _wave(rng, count, 2) + 0.03 * _wave(rng, count, 2, fastest=1))
    )
    centres = side * (quarters + rng.normal(0, 0.05, (count, 2))) + moves - moves[0]
    return np.concatenate([centres - sizes / 2, sizes], axis=-1)


def _views(rng: Rng) -> np.ndarray:
    """Returns the corners [T,4] of the part of the ground that each frame shows."""
    speed = rng.choice([0, 0.3, 1])
    halves = CUT.side / 2 * np.exp(0.2 * speed * _wave(rng, 1, fastest=0.1))
    middles = _GROUND / 2 + speed * (_GROUND / 2 - 1 - halves.max()) * _wave(rng, 2, fastest=0.15)
    return np.concatenate([middles - halves, middles + halves], axis=-1)


def _paste(frame: Image.Image, sprite: Image.Image, box: np.ndarray, lean: float) -> None:
    corner, (across, down) = np.floor(box[:2]).astype(int) - 3, _SPRITE / box[2:]
    x, y = (corner - box[:2]) * (across, down)
    mapping = (across, lean * down, x + lean * (y - _SPRITE / 2), 0, down, y)
    moved = sprite.transform((int(box[2]) + 7, int(box[3]) + 7), Image.Transform.AFFINE, mapping, _BILINEAR)
    frame.paste(moved, tuple(corner.tolist()), moved)


def _marked(rng: Rng, boxes: np.ndarray) -> np.ndarray:
    """Some boxes leave out a rim of their thing, as a real one leaves out a shadow or a load."""
    count = boxes.shape[1]
    near, far = (
        rng.uniform(0, 0.25, (2, count, 2)) * (rng.random((2, count, 2)) < 0.5) * (rng.random((count, 1)) < 0.35)
    )
    return np.concatenate([boxes[..., :2] + near * boxes[..., 2:], (1 - near - far) * boxes[..., 2:]], axis=-1)


def clip(rng: Rng) -> Example:
    mean, count = (rng.uniform(50, 190) + rng.normal(0, 12, 3)).clip(0, 255), CUT.objects + int(rng.integers(3))
    ground, boxes, leans = _ground(rng, mean), _paths(rng, count), 0.12 * _wave(rng, count)
    boxes[:, CUT.objects :, :2] += rng.normal(0, CUT.side / 5, (count - CUT.objects, 2))
    palettes = [_colours(rng, _PARTS, x, rng.uniform(15, 60)) for x in _colours(rng, count, mean, 38)]
    things = [_sprites(rng, palettes[0 if rng.random() < 0.15 else index]) for index in range(count)]
    for palette in palettes[:: int(rng.integers(1, 4))]:  # Clutter, so that looking like a thing is not enough.
        sprite = next(_sprites(rng, rng.permutation(palette)))
        for corner in rng.uniform(0.1, 0.8, (rng.integers(12), 2)) * _GROUND:
            _paste(ground, sprite, np.append(corner, 20 * np.exp(rng.normal(0, 0.45, 2))), 0)
    order, frames = rng.permutation(count), []
    for view, places, lean in zip(_views(rng), boxes, leans, strict=True):
        frame = ground.resize((CUT.side,) * 2, _BILINEAR, tuple(view))
        for index in order:
            _paste(frame, next(things[index]), places[index], lean[index])
        frames.append(np.asarray(frame))
    film = _picture(np.concatenate(frames)).filter(ImageFilter.BoxBlur(rng.uniform(0.1, 0.7)))
    film = film.convert("L").convert("RGB") if rng.random() < 0.15 else film
    pixels = np.asarray(film).reshape(-1, CUT.side, CUT.side, 3)
    grain = rng.integers(rng.integers(1, 10), size=(*pixels.shape[:3], 1), dtype=np.uint8)
    truths = _marked(rng, boxes[:, : CUT.objects])
    return {"frames": np.minimum(pixels, 255 - grain) + grain, "boxes": track_clips.in_view(truths, CUT)}
