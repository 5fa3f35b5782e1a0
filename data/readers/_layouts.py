"""Where labels lie beside images: in `masks/` and its like, as in DAVIS and PASCAL VOC, or in files named for them."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

IMAGE_FOLDERS = ("images", "jpegimages", "imgs")
# In the order in which they are searched. VOC's SegmentationClass is not, as it joins the objects of a class.
_BESIDE_IMAGES = ("masks", "segmentationobject", "annotations", "labels", "ground_truth", "groundtruth", "gt")
_ANYWHERE = re.compile(r"masks|annotations(_\w+)?|segmentation(object|class)(aug)?", re.IGNORECASE)
_ENDINGS = ("_mask", "_masks", "_label", "_labels", "_gt")
# Those that cannot hold labels are found too, so that they are refused rather than missed.
_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".jpg", ".jpeg")


def _subfolders(folder: Path, names: tuple[str, ...]) -> list[Path]:
    """Returns those that exist, however their names are capitalised."""
    try:
        found = {name.lower(): folder / name for name in os.listdir(folder) if name.lower() in names}
    except OSError:
        return []
    return [found[name] for name in names if name in found and found[name].is_dir()]


def image_folder(folder: Path) -> Path | None:
    return next(iter(_subfolders(folder, IMAGE_FOLDERS)), None)


def has_label_folder(folder: Path) -> bool:
    return bool(_subfolders(folder, (*_BESIDE_IMAGES, "segmentationclass")))


def is_label_folder(folder: Path) -> bool:
    name = folder.name.lower()
    return bool(_ANYWHERE.fullmatch(name) or (name in _BESIDE_IMAGES and image_folder(folder.parent)))


def without_labels(root: Path, names: list[str]) -> list[str]:
    """Drops the files in folders of labels, and those such as `a_mask.png` that lie beside an `a.jpg`."""

    @functools.cache
    def holds_labels(folder: Path) -> bool:
        return folder != root and (is_label_folder(folder) or holds_labels(folder.parent))

    stems = [os.path.splitext(name)[0] for name in names]
    label_stems = {stem + ending for stem in stems for ending in _ENDINGS}
    return [
        name
        for name, stem in zip(names, stems, strict=True)
        if stem not in label_stems and not holds_labels((root / name).parent)
    ]


def beside_images(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yields each folder of labels beside the folder of images that a path is in, with its relative name there."""
    for parent in (path, *path.parents):
        if parent.name.lower() in IMAGE_FOLDERS:
            for folder in dict.fromkeys([parent.with_name("masks"), *_subfolders(parent.parent, _BESIDE_IMAGES)]):
                yield folder, path.relative_to(parent)
            return


def label_in(folder: Path, relative: Path) -> Path | None:
    # The longer name comes first: it is what tells a.jpg's label from a.png's.
    stem = os.path.splitext(relative)[0]
    return _first_file(folder, [str(relative), stem], relative.suffix) or label_named_for(folder / relative)


def label_named_for(image: Path) -> Path | None:
    return _first_file(image.parent, [image.stem + ending for ending in _ENDINGS], image.suffix)


def _first_file(folder: Path, stems: list[str], own_suffix: str) -> Path | None:
    if not os.path.isdir(folder):
        return None
    suffixes = [*(spelt for suffix in _SUFFIXES for spelt in (suffix, suffix.upper())), own_suffix]
    names = (os.path.join(folder, stem + suffix) for suffix in suffixes for stem in stems)
    return next((Path(name) for name in names if os.path.isfile(name)), None)
