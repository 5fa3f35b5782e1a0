"""Reads the TFRecords of DeepMind's Multi-Object Datasets (Kabra et al., 2019), and tells their layouts apart."""

import gzip
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from objectwise.data.errors import UserError
from objectwise.data.example import Example


class _Layout(NamedTuple):
    image_shape: tuple[int, int, int]
    entity_counts: tuple[int, ...]
    entities_last: bool = False  # Multi-dSprites stores its masks as [H,W,E].
    backgrounds: int = 1


_CLEVR_SHAPE, _CLEVR_CROP = (240, 320, 3), (slice(29, 221), slice(64, 256))
_LAYOUTS = (
    _Layout((35, 35, 3), (4,)),  # Tetrominoes
    _Layout((64, 64, 1), (4,), entities_last=True),  # Multi-dSprites, binarized
    _Layout((64, 64, 3), (5, 6), entities_last=True),  # Multi-dSprites, coloured
    _Layout(_CLEVR_SHAPE, (11,)),
    _Layout((64, 64, 3), (4, 7, 10), backgrounds=4),  # Objects Room
)


def read(path: Path) -> Iterator[Example]:
    """Yields `image`, `label`, `masks` [entities,H,W] and every other feature as [entities] or [entities,3]."""
    with path.open("rb") as file:
        compressed = file.read(3) == b"\x1f\x8b\x08"
    count = 0
    try:
        for record in tf.data.TFRecordDataset(bytes(path), "GZIP" if compressed else "").as_numpy_iterator():
            yield _parse(record, f"{path}, record {count}")
            count += 1
        if compressed:  # TensorFlow takes a stream that is cut between two records for a whole one.
            with gzip.open(path) as stream:
                while stream.read(1 << 20):
                    pass
    except (tf.errors.OpError, EOFError, OSError, zlib.error) as error:
        raise UserError(
            f"{path}: a TFRecord that is truncated or damaged after {count} records. Copy it again."
        ) from error
    if not count:
        raise UserError(f"{path}: holds no records, so it is empty or truncated. Copy it again.")


def cropped(example: Example) -> Example:
    """Cuts a CLEVR record to the 192×192 square that the papers use. Other records stay as they are."""
    if example["image"].shape != _CLEVR_SHAPE:
        return example
    rows, columns = _CLEVR_CROP
    pixels = {key: example[key][rows, columns] for key in ("image", "label")}
    return example | pixels | {"masks": example["masks"][:, rows, columns]}


def _parse(record: bytes, where: str) -> Example:
    wrong_schema = (
        f"{where}: not in the schema of the Multi-Object Datasets (Tetrominoes, Multi-dSprites, CLEVR, Objects Room)"
    )
    try:
        features = tf.train.Example.FromString(record).features.feature
    except DecodeError as error:
        raise UserError(f"{wrong_schema}: it is no tf.Example. Use a folder of images.") from error
    values = {name: _values(feature) for name, feature in features.items()}
    sizes = {name: array.size for name, array in sorted(values.items())}
    for layout in _LAYOUTS:
        height, width, _ = layout.image_shape
        entities, rest = divmod(sizes.get("mask", 0), height * width)
        fits = sizes.get("image") == math.prod(layout.image_shape) and entities in layout.entity_counts and not rest
        if fits and values["image"].dtype == values["mask"].dtype == np.uint8:
            return _example(values, layout, entities)
    raise UserError(f"{wrong_schema}: its features have sizes {sizes}. Use a folder of images.")


def _values(feature: tf.train.Feature) -> np.ndarray:
    if feature.HasField("bytes_list"):
        return np.frombuffer(b"".join(feature.bytes_list.value), np.uint8)
    return np.array(feature.float_list.value, np.float32)


def _example(values: Example, layout: _Layout, entities: int) -> Example:
    image, masks = values.pop("image").reshape(layout.image_shape), values.pop("mask") > 127
    if layout.entities_last:
        masks = np.moveaxis(masks.reshape(*image.shape[:2], entities), -1, 0)
    masks = masks.reshape(entities, *image.shape[:2])
    label = np.maximum(masks.argmax(axis=0) - (layout.backgrounds - 1), 0).astype(np.int32)
    factors = {name: flat.reshape(entities, 3) if flat.size == 3 * entities else flat for name, flat in values.items()}
    return factors | {"image": image, "label": label, "masks": masks}
