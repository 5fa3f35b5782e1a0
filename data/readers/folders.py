"""Reads folders of images, and the label PNGs beside them."""

import collections
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item
from objectwise.data.readers import images

# A file with one of these suffixes is reported if it cannot be read. Any other counts only if it holds an image.
_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm", ".heic", ".avif"}
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}


def image_root(folder: Path) -> Path:
    """Returns the folder that images are named from: `images/` in a labelled folder."""
    if (folder / "images").is_dir() and ((folder / "masks").is_dir() or len(_visible(folder)) == 1):
        return folder / "images"
    return folder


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
    return path.suffix.lower() in _SUFFIXES or images.is_image(path)


def image_names(root: Path) -> list[str]:
    return [path.relative_to(root).as_posix() for path in files(root) if looks_like_image(path)]


def items(root: Path, names: list[str], labels: bool) -> Iterator[Item]:
    for name, stem in zip(names, distinct_stems(names), strict=True):
        yield Item(name, stem, functools.partial(_load, root, name, labels))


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
    """Yields each `masks/` that could hold an image's label, with the image's relative name there."""
    path = Path(os.path.abspath(root)) / name
    for parent in (path, *path.parents):
        if parent.name == "images":
            yield parent.with_name("masks"), path.relative_to(parent)
            break
    yield root / "masks", Path(name)


def _find_label(root: Path, name: str) -> Path | None:
    for folder, relative in label_folders(root, name):
        # The longer name comes first: it is what tells a.jpg's label from a.png's.
        for base in (str(relative), os.path.splitext(relative)[0]):
            for suffix in (".png", ".PNG"):
                if os.path.isfile(folder / (base + suffix)):
                    return folder / (base + suffix)
        if os.path.isfile(folder / relative):
            return folder / relative
    return None


def _load(root: Path, name: str, labels: bool) -> Example:
    example = {"image": images.read_image(root / name)}
    if labels and (path := _find_label(root, name)):
        example["label"] = images.read_label(path)
        if example["label"].shape != example["image"].shape[:2]:
            sizes = [f"{array.shape[1]}×{array.shape[0]}" for array in (example["label"], example["image"])]
            raise UserError(f"{path}: the mask is {sizes[0]}, but {name} is {sizes[1]}. Give both the same size.")
    return example
