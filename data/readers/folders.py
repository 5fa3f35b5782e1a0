"""Reads folders of images, and the labels beside them."""

import collections
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item
from objectwise.data.readers import _coco, _labels, _layouts, images
from objectwise.data.reading import DEFAULT, Reading

# A file with one of these suffixes is reported if it cannot be read. Any other counts only if it holds an image.
_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm", ".heic", ".avif"}
# These start as images do, but hold a camera's raw values or a video.
_LOOK_ALIKES = {".dng", ".cr2", ".nef", ".arw", ".pef", ".mjpeg", ".mjpg"}
_NOTES = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".ini", ".yaml", ".yml", ".md", ".html", ".label", ".tag"}
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}
_NAMED = 5


def image_root(folder: Path) -> Path:
    """Returns the folder that images are named from: `images/` or `JPEGImages/` in a labelled folder."""
    inner = _layouts.image_folder(folder)
    return inner if inner and (_layouts.has_label_folder(folder) or len(_visible(folder)) == 1) else folder


def files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yields the files below a folder in a fixed order, but for hidden ones and those in `masks/`."""
    for name in _visible(folder):
        path = folder / name
        if not path.is_dir():
            yield path
        elif name.lower() != "masks" and path.resolve() not in above | {folder.resolve()}:  # Links can form loops.
            yield from files(path, above | {folder.resolve()})


def _visible(folder: Path) -> list[str]:
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise UserError(f"{folder}: cannot be listed ({error.strerror}). Check its permissions.") from error
    return sorted(name for name in names if not name.startswith(".") and name.lower() not in _SYSTEM_NAMES)


def looks_like_image(path: Path) -> bool:
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        return False
    return path.suffix.lower() in _SUFFIXES or (path.suffix.lower() not in _LOOK_ALIKES and images.is_image(path))


def image_names(root: Path) -> list[str]:
    return images_and_others(root)[0]


def images_and_others(root: Path) -> tuple[list[str], list[str]]:
    """Returns the names of the images below a folder, and of the other files that are not labels, tables or notes."""
    names = [path.relative_to(root).as_posix() for path in files(root)]
    found: dict[bool, list[str]] = {True: [], False: []}
    for name in names:
        if (is_image := looks_like_image(root / name)) or os.path.splitext(name)[1].lower() not in _NOTES:
            found[is_image].append(name)
    return _layouts.without_labels(root, found[True]), _layouts.without_labels(root, found[False])


def warn_of_skipped(root: Path, names: list[str], wanted: str) -> None:
    if names:
        more = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
        logging.warning("%s: skipped what cannot be read as %s: %s%s.", root, wanted, ", ".join(names[:_NAMED]), more)


def items(root: Path, names: list[str], labels: bool, reading: Reading = DEFAULT) -> Iterator[Item]:
    """Yields an item for each image, and for each page of a TIFF file that has several."""
    coco_label = _coco.labels_near(root)

    def load(name: str) -> Example:
        example = next(frames(root, [name], labels, reading))
        if labels and "label" not in example:
            return _checked(example | coco_label(root / name), f"{root}: in COCO's JSON, the mask", name)
        return example

    for name, stem in zip(names, distinct_stems(names), strict=True):
        if images.count_frames(root / name, animations=False) == 1:
            yield Item(name, stem, functools.partial(load, name))
            continue
        try:
            for index, page in enumerate(frames(root, [name], labels, reading, same_objects=False)):
                yield Item(f"{name}, page {index + 1}", f"{stem}/{index:06}", page.copy)
        except UserError as error:
            yield Item(name, stem, functools.partial(_refuse, error))


def _refuse(error: UserError) -> NoReturn:
    raise error


def frames(
    root: Path, names: Iterable[str], labels: bool, reading: Reading, same_objects: bool = True
) -> Iterator[Example]:
    """Yields every frame of these files, with its label. With `same_objects`, a label's colour keeps its number."""
    numbering = _labels.Numbering()
    for name in names:
        label_path = _find_label(root, name) if labels else None
        pages = images.read_label_values(label_path) if label_path else iter(())
        for index, image in enumerate(images.read_frames(root / name, reading)):
            if label_path is None:
                yield {"image": image}
            elif (values := next(pages, None)) is None:
                raise UserError(f"{label_path}: has {index} pages, but {name} has more. Give each page a label.")
            else:
                label = (numbering if same_objects else _labels.Numbering())(values, label_path)
                yield _checked({"image": image, "label": label}, f"{label_path}: the mask", name)


def _checked(example: Example, mask: str, name: str) -> Example:
    if "label" in example and example["label"].shape != example["image"].shape[:2]:
        sizes = [f"{array.shape[1]}×{array.shape[0]}" for array in (example["label"], example["image"])]
        raise UserError(f"{mask} is {sizes[0]}, but {name} is {sizes[1]}. Give both the same size.")
    return example


def distinct_stems(names: list[str]) -> Iterator[str]:
    """Drops each suffix, unless two outputs would then meet, even on a disk that ignores case."""
    stems = [os.path.splitext(name)[0] for name in names]
    uses = collections.Counter(stem.casefold() for stem in stems)
    folders = {str(parent).casefold() for name in names for parent in Path(name).parents}
    uses.update(folder.removesuffix(".png") for folder in folders if folder.endswith(".png"))
    for name, stem in zip(names, stems, strict=True):
        if uses[stem.casefold()] > 1:
            stem = name
            while uses[stem.casefold()]:
                stem += "_"
            uses[stem.casefold()] = 1
        yield stem


def label_folders(root: Path, name: str = "") -> Iterator[tuple[Path, Path]]:
    """Yields each folder that could hold an image's label, with the image's relative name there."""
    yield from _layouts.beside_images(Path(os.path.abspath(root)) / name)
    yield root / "masks", Path(name)


def _find_label(root: Path, name: str) -> Path | None:
    in_folders = (_layouts.label_in(folder, relative) for folder, relative in label_folders(root, name))
    return next(filter(None, in_folders), None) or _layouts.label_named_for(root / name)
