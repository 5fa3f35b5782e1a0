"""Puts labelled photographs together into square scenes, in which look-alikes stand side by side."""

import itertools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from objectwise.data.example import BACKGROUND, Rng
from objectwise.runner.tasks.segmentation.photos.lessons._photos import CutOut, Photo, resized_label

Scene = tuple[np.ndarray, np.ndarray]  # An image, and its lessons.
_SHARES = (0.27, 0.13, 0.14, 0.46)  # Of plain views, mosaics, rows of one object, and views to paste on.
_KIN = 6  # The cut-outs that count as look-alikes of one.
_SMALLEST, _LARGEST = 0.075, 0.7  # A pasted object's side, as a share of the scene's.


class Scenes:
    """`own_objects` says whether the photographs' lessons hold any. If not, every scene is pasted."""

    def __init__(self, photos: Sequence[Photo], side: int, own_objects: bool) -> None:
        self._photos, self._side, self._own_objects = photos, side, own_objects
        self._with_objects = [photo for photo in photos if photo.lessons.max() > BACKGROUND] or photos
        self._cut_outs = [(photo, cut_out) for photo in photos for cut_out in photo.cut_outs]
        self._vectors = np.array([cut_out.vector for _, cut_out in self._cut_outs])

    def draw(self, rng: Rng) -> tuple[Scene, bool]:
        """Also returns whether the scene is a plain view of one photograph."""
        size = (self._side, self._side)
        kind = rng.choice(4, p=_SHARES) if self._own_objects else 3
        kind = kind if self._cut_outs else kind % 2
        if kind == 1:
            scene = self._mosaic(rng)
        elif kind == 2:
            scene = self._row(rng)
        else:
            scene = _view(_one_of(self._photos if kind else self._with_objects, rng), size, rng)
        clumps = rng.integers(1, 4) if kind == 3 else int(bool(self._cut_outs) and rng.random() < 0.15)
        for _ in range(clumps):
            scene = self._with_clump(scene, rng)
        return scene, kind == 0 and not clumps

    def _mosaic(self, rng: Rng) -> Scene:
        """Shows objects small, in their own surroundings."""
        count = rng.integers(2, 4)

        def lengths() -> np.ndarray:
            cuts = (np.arange(1, count) + rng.uniform(-0.2, 0.2, count - 1)) * self._side / count
            return np.diff([0, *cuts.astype(int), self._side])

        def band(height: int) -> Scene:
            return _beside([_view(_one_of(self._with_objects, rng), (x, height), rng) for x in lengths()], axis=1)

        return _beside([band(height) for height in lengths()], axis=0)

    def _row(self, rng: Rng) -> Scene:
        """Repeats an object with its own ground. Mirroring leaves no seam."""
        side, (photo, cut_out) = self._side, self._cut_outs[rng.integers(len(self._cut_outs))]
        (rows, columns), (height, width) = cut_out.window, cut_out.mask.shape
        down = side * rng.uniform(0.25, 0.9) / height
        across = min(down * np.exp(rng.normal(-0.1, 0.12)), side / 2 / width)
        down = min(down, 1.4 * across)
        shown = min(side / down, len(photo.image))
        top = int(np.clip((rows.start + rows.stop) / 2 - shown * rng.uniform(0.35, 0.65), 0, len(photo.image) - shown))
        strips, is_mirrored = list[Scene](), rng.random() < 0.5
        while sum(image.shape[1] for image, _ in strips) < 1.2 * side + 1:
            before, after = (width * rng.uniform(-0.08, 0.15, 2)).astype(int)
            part = np.s_[top : top + max(int(shown), 1), max(columns.start - before, 0) : columns.stop + after]
            wide = max(int(photo.image[part].shape[1] * across * np.exp(rng.normal(0, 0.1))), 4)
            strips.append(_resized(photo, part, (wide, int(np.clip(round(shown * down), 1, side))), is_mirrored))
            is_mirrored ^= rng.random() < 0.7
        image, lessons = _beside(strips, axis=1)
        left, spare = rng.integers(image.shape[1] - side), side - len(image)
        bands = [(image[:, left : left + side], lessons[:, left : left + side])]
        if spare:
            filler = _view(_one_of(self._photos, rng), (side, side), rng)
            bands.insert(rng.integers(2), (filler[0][:spare], filler[1][:spare]))
        return _beside(bands, axis=0)

    def _with_clump(self, scene: Scene, rng: Rng) -> Scene:
        """Pastes one object, or several look-alikes that may touch and overlap."""
        side, picture, lessons = self._side, Image.fromarray(scene[0]), scene[1].copy()
        first = rng.integers(len(self._cut_outs))
        kin = np.argsort(-self._vectors @ self._vectors[first])[: 1 if rng.random() < 0.4 else _KIN]
        length, stretch = side * np.exp(rng.uniform(*np.log([_SMALLEST, _LARGEST]))), np.exp(rng.uniform(-0.5, 0.15))
        places, upright, gap = [rng.uniform(0.2, 0.8, 2) * side], rng.choice([0.15, 1.0]), rng.choice([1.2, 1.2, 2.2])
        for _ in range(rng.integers(1, 3 + int(1.2 * side / length))):
            photo, cut_out = self._cut_outs[rng.choice(kin)]
            shape = np.array(cut_out.mask.shape[::-1]) / max(cut_out.mask.shape) * (stretch, 1)
            shape *= length * np.exp(rng.normal(0, 0.18))
            ways = rng.normal(size=(20, 2)) * (1, upright)
            steps = ways / np.linalg.norm(ways, axis=1, keepdims=True) * shape * rng.uniform(0.55, gap, (20, 1))
            tried = rng.choice(places, 20) + steps
            is_apart = (np.abs(tried[:, None] - np.reshape(places[1:], (-1, 2))) > shape / 2).any(axis=2).all(axis=1)
            free = tried[is_apart & (np.abs(tried - side / 2) < 0.48 * side).all(axis=1)]
            if len(free):
                places.append(free[0])
                colours, opacity = _varied(photo, cut_out, shape, rng)
                left, top = (free[0] - np.divide(colours.size, 2)).astype(int).tolist()
                mask = Image.new("L", picture.size)
                picture.paste(colours, (left, top), opacity)
                mask.paste(opacity, (left, top))
                lessons[np.asarray(mask) > 127] = lessons.max(initial=0) + 1
        return np.asarray(picture), lessons


def _one_of(photos: Sequence[Photo], rng: Rng) -> Photo:
    return photos[int(rng.integers(len(photos)))]


def _view(photo: Photo, size: tuple[int, int], rng: Rng) -> Scene:
    """Returns most of a photograph at a width and a height."""
    height, width = photo.image.shape[:2]
    aspect = size[0] / size[1] * np.exp(rng.normal(0, 0.12))
    wide = min(width, height * aspect) * rng.uniform(0.85, 1)
    top, left = int(rng.uniform(0, max(height - wide / aspect, 0))), int(rng.uniform(0, width - wide))
    part = np.s_[top : top + max(int(wide / aspect), 1), left : left + max(int(wide), 1)]
    return _resized(photo, part, size, rng.random() < 0.5)


def _resized(photo: Photo, part: tuple[slice, slice], size: tuple[int, int], is_mirrored: bool) -> Scene:
    image = np.asarray(Image.fromarray(photo.image[part]).resize(size))
    lessons = resized_label(photo.lessons[part], size)
    return (image[:, ::-1], lessons[:, ::-1]) if is_mirrored else (image, lessons)


def _beside(scenes: Sequence[Scene], axis: int) -> Scene:
    """Joins scenes, and gives each one's objects numbers of their own."""
    firsts = itertools.accumulate((lessons.max(initial=0) for _, lessons in scenes), initial=0)
    lessons = [np.where(x > BACKGROUND, x + first, x) for (_, x), first in zip(scenes, firsts, strict=False)]
    return np.concatenate([image for image, _ in scenes], axis), np.concatenate(lessons, axis)


def _varied(photo: Photo, cut_out: CutOut, shape: np.ndarray, rng: Rng) -> tuple[Image.Image, Image.Image]:
    """Returns a cut-out's colours and opacity, turned and lit a little differently."""
    piece = Image.fromarray(np.dstack([photo.image[cut_out.window], cut_out.mask * np.uint8(255)]))
    piece = piece.resize(np.maximum(shape.astype(int), 8).tolist())
    piece = piece.rotate(rng.normal(0, 9), Image.Resampling.BICUBIC, expand=True)
    piece = ImageOps.mirror(piece) if rng.random() < 0.5 else piece
    colours = ImageEnhance.Color(piece.convert("RGB")).enhance(rng.uniform(0.5, 1.3))
    opacity = piece.getchannel("A").filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.2)))
    return ImageEnhance.Brightness(colours).enhance(rng.uniform(0.65, 1.25)), opacity
