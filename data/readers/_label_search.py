"""Finds the label of each image in a folder, and refuses labels that are there but cannot be used."""

import collections
import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from absl import logging

from objectwise.data.errors import UserError, some_of
from objectwise.data.example import BACKGROUND
from objectwise.data.ledger import OwnOutput
from objectwise.data.readers import _coco, _labels, _layouts, images
from objectwise.data.readers._coco import composed
from objectwise.data.reading import Reading

# The likeliest first. Those that cannot hold labels are found too, so that they are refused rather than missed.
_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".jpg", ".jpeg")
_OTHER_FORMATS = (".npy", ".npz", ".mat", ".nii", ".gz", ".zip", ".roi", ".txt", ".xml", ".json", ".geojson")
_CURE = "To go on without labels, move them away."


class Drawn(NamedTuple):
    label: np.ndarray
    source: Path


class LabelSearch:
    """The labels of some images. Results that Objectwise wrote are none, unless they have been corrected.

    Args:
        root, names: the folder, and the images' paths in it.
        whole_folder: these are all its images, so a label that fits none of them is a fault.
        are_frames: the images are frames of video, whose objects must keep their numbers.
    """

    def __init__(self, root: Path, names: list[str], whole_folder: bool = True, are_frames: bool = False) -> None:
        self._root, self._names = Path(os.path.abspath(root)), names
        self._whole_folder, self._are_frames = whole_folder, are_frames
        self._own, self._results = OwnOutput(named=root), set[Path]()
        self._coco = _coco.Search(self._root, names, self._is_the_users)
        self._listed = functools.cache(_files_by_stem)
        self._label_folders = functools.cache(self._folders_for)
        self.file = functools.cache(self._file)

    def drawn(self, name: str, reading: Reading) -> Drawn | None:
        """Returns the label of an image that has no label `file`: from a file for each object, or from COCO's JSON."""
        if files := self._object_files(name):
            return Drawn(_from_object_files(files), files[0].parent)
        entry = self._coco.entry(name)
        return Drawn(entry.draw(reading.published_coco), entry.file.path) if entry else None

    def checked(self) -> Self:
        """Raises `UserError` if there are labels and none can be used, or none of a split. It warns of any others."""
        used = {file for name in self._names for file in self._files_of(name)}
        entries = {name: self._coco.entry(name) for name in self._names if not self._files_of(name)}
        unlabelled = [name for name, entry in entries.items() if entry is None]
        if self._are_frames and not used and (listed := next(filter(None, entries.values()), None)):
            raise UserError(
                f"{listed.file.path}: COCO's JSON does not say which object is which from frame to frame. Give a "
                f"mask for each frame, in which an object keeps its value. {_CURE}"
            )
        labelled = {folder for name in {*self._names} - {*unlabelled} for folder in (self._root / name).parents}
        if unlabelled or not self._names:
            others = [*self._unmatched(used), *itertools.islice(self._in_other_formats(unlabelled), 1)]
            for folder, fault in (*self._coco.faults(), *((self._root, fault) for fault in others)):
                if folder not in labelled:
                    raise UserError(f"{fault} {_CURE}")
                logging.warning("%s", fault)
        if self._results:
            logging.warning(
                "%s: %d of Objectwise's own results are not taken for labels, such as %s. If they are right, copy "
                "them and their images to another folder.",
                *(self._root, len(self._results), min(self._results)),
            )
        return self

    def _is_the_users(self, path: Path) -> bool:
        if self._own.holds_unchanged(path):
            self._results.add(path)
        return path not in self._results

    def _files_of(self, name: str) -> list[Path]:
        if file := self.file(name):
            return [file]
        return [] if self._are_frames else self._object_files(name)

    def _folders_for(self, folder: Path) -> list[Path]:
        """Returns where the labels of the images directly in a folder may be."""
        found = (labels / relative for labels, relative in _layouts.label_folders(self._root, str(folder)))
        return [path for path in dict.fromkeys(found) if path.is_dir()]

    def _file(self, name: str) -> Path | None:
        image = self._root / name
        # The longer name comes first: it is what tells a.jpg's label from a.png's.
        stems = [image.name, *_layouts.plain_stems(image.stem), *_layouts.label_stems(image.stem)]
        suffixes = (*_SUFFIXES, image.suffix.lower())
        for folder in self._label_folders(Path(name).parent):
            if found := next(self._named(folder, stems, suffixes), None):
                return found
        beside = self._named(image.parent, _layouts.label_stems(image.stem), suffixes)
        return next(filter(_layouts.looks_like_label, beside), None)

    def _named(self, folder: Path, stems: list[str], suffixes: tuple[str, ...]) -> Iterator[Path]:
        for stem in stems:
            found = [path for path in self._listed(folder).get(composed(stem), ()) if path.suffix.lower() in suffixes]
            found.sort(key=lambda path: suffixes.index(path.suffix.lower()))
            yield from filter(self._is_the_users, found)

    def _object_files(self, name: str) -> list[Path]:
        """Finds `masks/ID/*.png`, or `ID/masks/*.png` beside `ID/images/ID.png`."""
        image = self._root / name
        for labels in self._label_folders(Path(name).parent):
            folder = labels if labels.parent.name == image.stem == image.parent.parent.name else labels / image.stem
            stems = sorted(self._listed(folder)) if folder.is_dir() else []
            files = list(self._named(folder, stems, _SUFFIXES))
            # What we write in such a folder is a mask for each page or frame.
            if files and not any(map(self._own.holds, files)) and images.count_frames(image, animations=False) == 1:
                return files
        return []

    def _unmatched(self, used: set[Path]) -> Iterator[str]:
        """Names the pictures in folders of labels that are of no image."""
        folders = {Path(), *(Path(name).parent for name in self._names)} if self._whole_folder else set()
        searched = {labels for folder in folders for labels in self._label_folders(folder)}
        outermost = [folder for folder in searched if searched.isdisjoint(folder.parents)]
        pictures = (path for folder in outermost for path in folder.rglob("[!.]*") if path.suffix.lower() in _SUFFIXES)
        if unmatched := sorted(path for path in pictures if path not in used and not self._own.holds(path)):
            yield (
                f"No image has the name of the label {some_of(unmatched, most=1)}. Name each label as its image is "
                "named: masks/a/1.png for images/a/1.jpg. A video file needs to be saved as frames."
            )

    def _in_other_formats(self, names: list[str]) -> Iterator[str]:
        for name in names:
            image = self._root / name
            stems = [image.stem, *_layouts.label_stems(image.stem)]
            found = [x for at in self._label_folders(Path(name).parent) for x in self._named(at, stems, _OTHER_FORMATS)]
            found += self._named(image.parent, [f"{image.stem}_seg", *stems[1:]], (".npy", ".npz"))
            found += filter(_is_labelmes, self._named(image.parent, [image.stem], (".json",)))
            for path in found:
                yield f"{path}: labels in this format cannot be read. Export them as PNG masks or COCO's JSON."
        if inner := _layouts.enclosing_image_folder(self._root):
            has_objects = _layouts.subfolders(inner.parent, ("segmentationobject",))
            for folder in [] if has_objects else _layouts.subfolders(inner.parent, ("segmentationclass",)):
                yield f"{folder}: joins the objects of a class. Export SegmentationObject too."


def _files_by_stem(folder: Path) -> dict[str, list[Path]]:
    by_stem = collections.defaultdict(list)
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            by_stem[composed(path.stem)].append(path)
    return by_stem


def _is_labelmes(path: Path) -> bool:
    return b'"shape_type"' in path.read_bytes()


def _from_object_files(files: list[Path]) -> np.ndarray:
    objects, shape = list[np.ndarray](), None
    for file in files:
        mask = images.read_identities(file)
        shape = shape or mask.shape
        if mask.shape != shape:
            raise UserError(f"{file}: is not the size of {files[0].name}. Give each mask the size of its image.")
        if len(np.unique(mask[mask != BACKGROUND])) > 1:
            raise UserError(f"{file}: has several values, but lies among masks of one object each. Give it two.")
        objects.append(np.flatnonzero(mask))
    assert shape is not None
    return _labels.from_objects(objects, shape)
