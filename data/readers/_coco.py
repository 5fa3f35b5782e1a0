"""Finds the files of COCO's JSON that label a folder's images, and the entry of each image."""

import collections
import functools
import json
import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.readers import _coco_masks, _layouts


def composed(name: str) -> str:
    """macOS stores é as two characters, and other systems as one."""
    return unicodedata.normalize("NFC", name)


class Entry(NamedTuple):
    """An image that a file lists. `parts` are those of its path there."""

    file: "File"
    parts: tuple[str, ...]
    size: tuple[Any, Any]
    annotations: list[dict[str, Any]]

    def draw(self, published: bool) -> np.ndarray:
        return _coco_masks.draw(self.annotations, self.size, f"{self.file.path}: {'/'.join(self.parts)}", published)


class File:
    """A JSON file, which is read when it is first asked about an image."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.home = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
        inner = _layouts.subfolders(self.home, _layouts.IMAGE_FOLDERS)
        # COCO and CVAT have a file for each split, such as instances_val2017.json for val2017/.
        splits = (folder / path.stem.removeprefix("instances_") for folder in (*inner, self.home))
        self.split = next((folder for folder in splits if folder.is_dir() and folder != path.parent), None)
        self.bases = [*filter(None, [self.split]), self.home, *inner]
        self.fault = ""

    @functools.cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """By the last part of their paths. There are none if the file is of something else, or has a `fault`."""
        by_name = collections.defaultdict(list)
        try:
            for entry in self._read():
                by_name[entry.parts[-1]].append(entry)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise UserError(f"{self.path}: not valid COCO JSON ({cause}). Export it again.") from error
        return by_name

    def _read(self) -> Iterator[Entry]:
        content = self.path.read_bytes()
        text = content.decode(json.detect_encoding(content), errors="replace")
        if '"file_name"' not in text and '"image_id"' not in text:  # Folders hold other JSON files too.
            return
        if '"images"' not in text and '"annotations"' not in text:
            return
        parsed = json.loads(text)
        if not isinstance(parsed, dict) or not {"images", "annotations"} <= parsed.keys():
            return
        by_image = collections.defaultdict(list)
        for annotation in parsed["annotations"]:
            by_image[_identifier(annotation["image_id"])].append(annotation)
        identifiers = [_identifier(image["id"]) for image in parsed["images"]]
        if not self._has_objects(parsed["annotations"]):
            return
        if len(set(identifiers)) < len(identifiers):
            raise ValueError("two images have the same id")
        if by_image.keys().isdisjoint(identifiers):
            raise ValueError("no annotation's image_id is the id of an image")
        for image, identifier in zip(parsed["images"], identifiers, strict=True):
            size = image["height"], image["width"]
            if all(size) or by_image[identifier]:  # Label Studio lists a picture that was skipped, without a size.
                parts = PurePosixPath(composed(image["file_name"]).replace("\\", "/")).parts
                yield Entry(self, parts, size, by_image[identifier])

    def _has_objects(self, annotations: list[dict[str, Any]]) -> bool:
        """Also notes the fault of a file whose objects have no masks, and warns if only some have none."""
        objects = [one for one in annotations if not _coco_masks.is_crowd(one)]
        outlined = sum(map(_coco_masks.has_mask, objects))
        if outlined and outlined < len(objects):
            message = "%s: %d of %d objects have no mask. Within their boxes, the background is ignored."
            logging.warning(message, self.path, len(objects) - outlined, len(objects))
        elif not outlined and any(map(_coco_masks.has_mask, annotations)):
            self.fault = "marks every mask as a crowd. Set iscrowd to 0 for single objects."
        elif not outlined and any("bbox" in one or "segments_info" in one for one in annotations):
            self.fault = "has boxes or panoptic segments, but no masks. Export it for instance segmentation."
        return bool(outlined)


class Search:
    """Pairs the images below a folder with their entries. `is_wanted` says whether a JSON file may be read."""

    def __init__(self, root: Path, names: list[str], is_wanted: Callable[[Path], bool]) -> None:
        self._root, self._is_wanted = root, is_wanted
        self._by_name = collections.defaultdict(list)
        for path in (root / name for name in names):
            self._by_name[composed(path.name)].append(path)
        folders = {(root / name).parent for name in names}
        self._only_folder = list(folders) if len(folders) == 1 else []
        inner = _layouts.enclosing_image_folder(root)
        self._top = inner.parent if inner else root
        self._asked: dict[Path, File] = {}
        self._files_in = functools.cache(_files_in)
        self._files_for = functools.cache(self._nearest_first)

    def entry(self, name: str) -> Entry | None:
        path = self._root / name
        for files in self._files_for(path.parent):
            named = [entry for file in files for entry in file.entries.get(composed(path.name), ())]
            found = [entry for entry in named if composed(str(self._image_of(entry))) == composed(str(path))]
            if len(found) > 1:
                where = " and ".join(sorted({str(entry.file.path) for entry in found}))
                raise UserError(f"{path}: is listed {len(found)} times, in {where}. Keep one entry for each image.")
            if found:
                return found[0]
        return None

    def faults(self) -> Iterator[tuple[Path, str]]:
        """Names each file that `entry` has read and whose labels cannot be used, after the folder that it is for."""
        for file in self._asked.values():
            entries = [entry for named in file.entries.values() for entry in named]
            folder = file.split or file.home
            if file.fault:
                yield folder, f"{file.path}: {file.fault}"
            elif entries and not any(map(self._image_of, entries)):
                first = "/".join(entries[0].parts)
                cure = "Give them the names that it lists."
                yield folder, f"{file.path}: none of its images is here, such as {first}. {cure}"

    def _nearest_first(self, folder: Path) -> list[list[File]]:
        """Returns the files that may list a folder's images, grouped by the folder above it that has them."""
        groups = []
        for above in (folder, *folder.parents):
            is_inside = above.is_relative_to(self._top)
            if not is_inside and above not in self._root.parents[:2]:
                break
            files = self._files_in(above)
            chosen = [file for file in files if file.split and folder.is_relative_to(file.split)]
            if is_inside and not chosen:
                chosen = [file for file in files if not file.split]
            chosen = [file for file in chosen if self._is_wanted(file.path)]
            chosen = [file for file in chosen if file.path.name.startswith("instances")] or chosen
            groups.append([self._asked.setdefault(file.path, file) for file in chosen])
        return groups

    def _image_of(self, entry: Entry) -> Path | None:
        """A listed path may start anywhere above the image, even on another machine."""
        if found := _existing(entry.file.bases, entry.parts):
            return found
        same = self._by_name.get(entry.parts[-1], [])
        ending = [path for path in same if tuple(map(composed, path.parts[-len(entry.parts) :])) == entry.parts]
        if len(ending) > 1:
            listed = "/".join(entry.parts)
            raise UserError(f"{entry.file.path}: {listed} may be {ending[0]} or {ending[1]}. List its folder too.")
        if ending:
            return ending[0]
        for start in range(1, len(entry.parts)):
            if found := _existing([*entry.file.bases, *self._only_folder], entry.parts[start:]):
                return found
        return None


def _existing(bases: list[Path], parts: tuple[str, ...]) -> Path | None:
    spellings = [unicodedata.normalize(form, "/".join(parts)) for form in ("NFC", "NFD")]
    paths = (os.path.normpath(base / spelling) for base in bases for spelling in spellings)
    return next((Path(path) for path in paths if os.path.isfile(path)), None)


def _files_in(folder: Path) -> list[File]:
    folders = [folder, *_layouts.subfolders(folder, ("annotations",))]
    return [File(path) for one in folders for path in sorted(one.glob("[!.]*.json")) if path.is_file()]


def _identifier(value: Any) -> str:
    """Tools write the same id as 1, "1" or 1.0."""
    return str(value).removesuffix(".0")
