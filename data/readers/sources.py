"""Opens whatever a user points at, as a source of examples."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from objectwise.data.errors import UserError
from objectwise.data.example import Example, FolderSource, Item, Source, numbered
from objectwise.data.readers import _ffmpeg, arrays, folders, idx, images
from objectwise.data.readers._label_search import LabelSearch
from objectwise.data.reading import DEFAULT, Reading

_RECORDS_NAME = re.compile(r"\.tfrecords?\b", re.IGNORECASE)
_IDX_NAME = re.compile(r"idx3-ubyte")
_KINDS = "an image, a folder of images, an .npz file, IDX files or Multi-Object Datasets TFRecords"


def open_source(
    path: str | Path, labels: bool = True, training: bool = False, reading: Reading = DEFAULT, with_videos: bool = False
) -> Source:
    """Returns the examples at a path. `data.example` lists their keys.

    Args:
        path: an image, a folder of images, an `.npz` file, an IDX or TFRecord file, or a folder of those two.
        labels: false leaves label files unread.
        training: of a folder of IDX files, take `train` rather than `t10k`.
        reading: how to scale and invert the pixels.
        with_videos: the caller reads a folder's video files too, so they are not named as skipped.
    """
    path = Path(path)
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Give {_KINDS}.")
    if not path.is_dir():
        return _open_file(path, labels, reading)
    for prefix in ("train", "t10k") if training else ("t10k", "train"):
        if file := idx.find(path, prefix, "images"):
            return _open_file(file, labels, reading)
    root = folders.image_root(path)
    found = folders.contents(root)
    if found.images:
        skipped = [name for name in found.others if not (with_videos and _ffmpeg.is_video(root / name))]
        folders.warn_of_skipped(root, skipped, "an image")
        if not labels:
            folders.warn_of_labels(root, found.labels)
            skipped += found.labels
        search = LabelSearch(root, found.images).checked() if labels else None
        return FolderSource(functools.partial(folders.items, root, found.images, search, reading), skipped)
    if shards := [file for file in folders.files(path) if _RECORDS_NAME.search(file.name)]:
        return _open_records(shards, reading)
    raise UserError(f"{path}: holds no images (hidden files, labels and our own results do not count). Give {_KINDS}.")


def from_examples(examples: Callable[[], Iterable[Example]]) -> Source:
    """Returns a source of examples that are decoded already."""
    return lambda: (numbered(index, example.copy) for index, example in enumerate(examples()))


def first(source: Source, count: int) -> Source:
    """Returns a source's first examples, or all if `count` is 0."""
    return (lambda: itertools.islice(source(), count)) if count else source


def with_few_objects(source: Source, most: int, path: Path) -> Source:
    """Drops the records that list more than `most` objects as visible. Examples that list none are kept."""

    def items() -> Iterator[Item]:
        count = 0
        for item in source():
            example = item.load()
            if "visibility" not in example or example["visibility"][1:].sum() <= most:  # Entity 0 is the background.
                count += 1
                yield item._replace(load=example.copy)
        if not count:
            raise UserError(f"{path}: every scene has more than {most} objects. Raise --config.max_objects.")

    return items


def _open_file(path: Path, labels: bool, reading: Reading) -> Source:
    if not path.is_file():
        raise UserError(f"{path}: not a regular file. Give {_KINDS}.")
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PK\x03\x04" or path.suffix.lower() == ".npz":
        return functools.partial(arrays.items, path, labels, reading)
    if start == b"\0\0\x08\x03" or _IDX_NAME.search(path.name):
        return from_examples(lambda: _idx_examples(path, reading))
    if folders.looks_like_image(path):
        search = LabelSearch(path.parent, [path.name], whole_folder=False).checked() if labels else None
        return functools.partial(folders.items, path.parent, [path.name], search, reading)
    if start[:2] == b"\x1f\x8b" or _RECORDS_NAME.search(path.name):
        return _open_records([path], reading)
    raise UserError(f"{path}: not a kind of file that can be read. Give {_KINDS}.")


def _idx_examples(path: Path, reading: Reading) -> Iterator[Example]:
    empty = True
    for image in idx.records(path, 3):
        empty = False
        yield images.example_from_array(image, path, reading)
    if empty:
        raise UserError(f"{path}: holds no images. Give {_KINDS}.")


def _open_records(paths: list[Path], reading: Reading) -> Callable[[], Iterator[Item]]:
    from objectwise.data.readers import multi_object  # Imports TensorFlow.

    def examples() -> Iterator[Example]:
        for path in paths:
            for example in map(multi_object.cropped, multi_object.read(path)):
                yield example | images.example_from_array(example["image"], path, reading)

    return from_examples(examples)
