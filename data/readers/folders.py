"""Reads folders of images, and the labels beside them."""

import collections
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from absl import logging

from objectwise.data.errors import UserError, some_of
from objectwise.data.example import Example, Item
from objectwise.data.ledger import OwnOutput
from objectwise.data.readers import _labels, _layouts, images
from objectwise.data.readers._label_search import LabelSearch
from objectwise.data.reading import DEFAULT, Reading

# A file with one of these suffixes is reported if it cannot be read. Any other counts only if it holds an image.
_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm", ".heic", ".avif"}
# These start as images do, but hold a camera's raw values or a video.
_LOOK_ALIKES = {".dng", ".cr2", ".nef", ".arw", ".pef", ".mjpeg", ".mjpg"}
_NOTES = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".ini", ".yaml", ".yml", ".md", ".html", ".label", ".tag"}
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}


def image_root(folder: Path) -> Path:
    """Returns the folder that images are named from: `images/` or `JPEGImages/` in a labelled folder."""
    inner = _layouts.image_folder(folder)
    if inner is None:
        return folder
    own = OwnOutput(named=folder)
    beside = [name for name in _visible(folder) if name != inner.name and not _is_result(folder / name, own)]
    return inner if not beside or any(map(_layouts.is_label_folder_name, beside)) else folder


def _is_result(path: Path, own: OwnOutput) -> bool:
    """Whether Objectwise wrote a file, or all the files of a folder."""
    if not path.is_dir():
        return own.holds(path)
    inside = (Path(parent, name) for parent, _, names in os.walk(path) for name in names if not name.startswith("."))
    first = next(inside, None)
    return first is not None and own.holds(first) and all(map(own.holds, inside))


def files(folder: Path) -> Iterator[Path]:
    """Yields a user's files below a folder: those of `files_and_results` that Objectwise did not write."""
    own = OwnOutput(named=folder)
    return (path for path in files_and_results(folder) if not own.holds(path))


def files_and_results(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yields the files below a folder in a fixed order, but for hidden ones."""
    for name in _visible(folder):
        path = folder / name
        if not path.is_dir():
            yield path
        elif path.resolve() not in above | {folder.resolve()}:  # Links can form loops.
            yield from files_and_results(path, above | {folder.resolve()})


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


class Contents(NamedTuple):
    """The names of the files below a folder. Tables and notes are left out.

    Attributes:
        labels: those that lie beside their images, such as `a_mask.png`, and folders of them, such as `a/masks/`.
    """

    images: list[str]
    labels: list[str]
    others: list[str]


def contents(root: Path) -> Contents:
    pictures, others, label_folders = list[str](), list[str](), set[str]()
    label_folder_over = _layouts.label_folder_finder(root)
    for path in files(root):
        name, is_note = path.relative_to(root).as_posix(), path.suffix.lower() in _NOTES
        if folder := label_folder_over(path.parent):
            label_folders.update([] if is_note else [f"{folder.relative_to(root).as_posix()}/"])
        elif looks_like_image(path):
            pictures.append(name)
        elif not is_note:
            others.append(name)
    labels = _layouts.labels_among(root, pictures, others)
    return Contents([name for name in pictures if name not in labels], sorted(labels | label_folders), others)


def images_and_others(root: Path) -> tuple[list[str], list[str]]:
    found = contents(root)
    return found.images, found.others


def warn_of_labels(root: Path, names: list[str]) -> None:
    """A command that reads no labels would otherwise pass over these in silence."""
    if names:
        logging.warning("%s: taken for labels by their names, and not read as images: %s.", root, some_of(names))


def warn_of_skipped(root: Path, names: list[str], wanted: str) -> None:
    if names:
        logging.warning("%s: skipped what cannot be read as %s: %s.", root, wanted, some_of(names))


def items(root: Path, names: list[str], labels: LabelSearch | None, reading: Reading = DEFAULT) -> Iterator[Item]:
    """Yields an item for each image, and for each page of a TIFF file that has several."""

    def load(name: str) -> Example:
        example = next(frames(root, [name], labels, reading))
        if labels and "label" not in example and (drawn := labels.drawn(name, reading)):
            return _checked(example | {"label": drawn.label}, f"{drawn.source}: the mask", name)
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
    root: Path, names: list[str], labels: LabelSearch | None, reading: Reading, same_objects: bool = True
) -> Iterator[Example]:
    """Yields every frame of these files, with its label. With `same_objects`, a label's colour keeps its number."""
    numbering = _labels.Numbering()
    paths = [root / name for name in names]
    # The pages of one file share a scale already.
    readings = (scaled for _, scaled in images.on_one_scale(paths, reading)) if len(paths) > 1 else [reading]
    for name, scaled in zip(names, readings, strict=True):
        label_path = labels.file(name) if labels else None
        pages = images.read_label_values(label_path) if label_path else iter(())
        for index, example in enumerate(images.read_frames(root / name, scaled)):
            if label_path is None:
                yield example
            elif (values := next(pages, None)) is None:
                raise UserError(f"{label_path}: has {index} pages, but {name} has more. Give each page a label.")
            else:
                label = (numbering if same_objects else _labels.Numbering())(values, label_path)
                yield _checked(example | {"label": label}, f"{label_path}: the mask", name)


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


def label_folders(root: Path) -> Iterator[tuple[Path, Path]]:
    """Yields each folder that could hold the labels of the images in `root`, with the relative name of `root` there."""
    return _layouts.label_folders(root, "")
