"""Where labels lie beside images: in `masks/` and its like, as in DAVIS and PASCAL VOC, or in files named for them."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.readers import images

IMAGE_FOLDERS = ("images", "jpegimages", "imgs")
# In the order in which they are searched. VOC's SegmentationClass is not, as it joins the objects of a class.
_BESIDE_IMAGES = (
    *("masks", "segmentationobject", "segmentationobjectpng"),
    *("annotations", "labels", "ground_truth", "groundtruth", "gt"),
)
_DRAWINGS = ("visualization", "annotationsvisualization")  # LabelMe's pictures of its labels.
_ANYWHERE = re.compile(r"masks|annotations(_\w+)?|segmentation(object|class)(aug|png|npy|visualization)?")
_IMAGE_ENDING = re.compile(r"_(img|image)$")
_LABEL_ENDINGS = ("_mask", "_masks", "_label", "_labels", "_gt", "_cp_masks")
_BY_PRODUCTS = ("_flows", "_dP", "_cp_output", "_outlines")  # What Cellpose saves beside its masks.
_FEW_VALUES = 16


def subfolders(folder: Path, names: tuple[str, ...]) -> list[Path]:
    """Returns those that exist, however their names are capitalised."""
    try:
        found = {name.lower(): folder / name for name in os.listdir(folder) if name.lower() in names}
    except OSError:
        return []
    return [found[name] for name in names if name in found and found[name].is_dir()]


def image_folder(folder: Path) -> Path | None:
    return next(iter(subfolders(folder, IMAGE_FOLDERS)), None)


def is_label_folder_name(name: str) -> bool:
    """Whether a folder of this name, beside a folder of images, holds their labels."""
    return name.lower() in (*_BESIDE_IMAGES, "segmentationclass")


def label_folder_finder(root: Path) -> Callable[[Path], Path | None]:
    """Returns a function that gives the folder of labels, below `root`, that a folder is or lies in."""

    @functools.cache
    def find(folder: Path) -> Path | None:
        if folder == root:
            return None
        name = folder.name.lower()
        is_one = _ANYWHERE.fullmatch(name) or (name in (*_BESIDE_IMAGES, *_DRAWINGS) and image_folder(folder.parent))
        return find(folder.parent) or (folder if is_one else None)

    return find


def label_folders(root: Path, name: str) -> Iterator[tuple[Path, Path]]:
    """Yields each folder that could hold the labels of an image or a folder, with its relative name there."""
    root = Path(os.path.abspath(root))
    path = root / name
    if parent := enclosing_image_folder(path):
        for folder in dict.fromkeys([parent.with_name("masks"), *subfolders(parent.parent, _BESIDE_IMAGES)]):
            yield folder, path.relative_to(parent)
    for parent in (path, *path.parents):
        if parent.is_relative_to(root):
            yield parent / "masks", path.relative_to(parent)


def enclosing_image_folder(path: Path) -> Path | None:
    return next((parent for parent in (path, *path.parents) if parent.name.lower() in IMAGE_FOLDERS), None)


def plain_stems(stem: str) -> list[str]:
    """Returns an image's stem, and that without an ending such as Cellpose's `_img`."""
    return list(dict.fromkeys([stem, _IMAGE_ENDING.sub("", stem)]))


def label_stems(stem: str, endings: tuple[str, ...] = _LABEL_ENDINGS) -> list[str]:
    """Returns what a label beside an image may be called, the likeliest first."""
    return [plain + ending for ending in endings for plain in plain_stems(stem)]


def is_label_name(name: str, of: str) -> bool:
    return os.path.splitext(name)[0] in label_stems(os.path.splitext(of)[0])


def labels_among(root: Path, pictures: list[str], others: list[str]) -> set[str]:
    """Returns the pictures such as `a_mask.png` that are labels of a file beside them, such as `a.jpg`."""
    stem_of = {name: os.path.splitext(name)[0] for name in (*pictures, *others)}
    named = {label for stem in stem_of.values() for label in label_stems(stem)}
    labels = {name for name in pictures if stem_of[name] in named and looks_like_label(root / name)}
    found = {stem_of[name] for name in labels}
    labelled = (stem for stem in stem_of.values() if found.intersection(label_stems(stem)))
    by_products = {other for stem in labelled for other in label_stems(stem, _BY_PRODUCTS)}
    return labels | {name for name in pictures if stem_of[name] in by_products}


def looks_like_label(path: Path) -> bool:
    """Tells a mask from a photograph that is named like one, such as `bottle_label.jpg` beside `bottle.jpg`."""
    try:
        if images.is_lossy(path):
            return _is_two_toned(images.read_image(path))
        return _is_flat(np.atleast_3d(next(images.read_label_values(path))))
    except UserError:  # Whoever reads it as a label reports the fault.
        return True


def _is_two_toned(pixels: np.ndarray) -> bool:
    """Whether a compressed picture is bright shapes on black, apart from the ripples at their edges."""
    dark = pixels <= 32
    bright = pixels >= int(pixels.max()) - 32
    return dark.all(axis=-1).mean() >= 0.05 and (dark | bright).all(axis=-1).mean() >= 0.9


def _is_flat(values: np.ndarray) -> bool:
    """Within a photograph's objects, neighbours differ. Its ground may be as flat as a label's, so that is left out."""
    in_objects = (values[:, 1:] != values[0, 0]).any(axis=-1)
    as_its_neighbour = (values[:, 1:] == values[:, :-1]).all(axis=-1)
    return 3 * as_its_neighbour[in_objects].sum() >= in_objects.sum() or len(np.unique(values)) <= _FEW_VALUES
