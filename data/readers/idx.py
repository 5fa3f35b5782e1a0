"""Reads folders of IDX files, the format of MNIST and Fashion-MNIST."""

import gzip
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import MAX_PIXELS

_UNSIGNED_BYTES = b"\0\0\x08"


class Digits(NamedTuple):
    images: np.ndarray  # uint8 [N,28,28]
    labels: np.ndarray  # [N]


NO_DIGITS = Digits(np.zeros((0, 28, 28), np.uint8), np.zeros(0, np.uint8))


def find(folder: Path, prefix: str, kind: str) -> Path | None:
    """Finds the `images` or `labels` file of `train` or `t10k`, gzipped or not."""
    found = sorted(path for path in folder.glob(f"{prefix}-{kind}[-.]idx?-ubyte*") if path.is_file())
    return found[0] if found else None


def records(path: Path, rank: int) -> Iterator[np.ndarray]:
    """Yields the entries along the first axis of a file of unsigned bytes, one at a time."""
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            header = file.read(4 + 4 * rank)
            if len(header) < 4 + 4 * rank or header[:4] != _UNSIGNED_BYTES + bytes([rank]):
                raise UserError(f"{path}: not an IDX file of unsigned bytes with {rank} axes. Download it again.")
            count, *shape = np.frombuffer(header[4:], ">u4").tolist()
            size = math.prod(shape)
            if not 0 < size <= MAX_PIXELS:
                raise UserError(f"{path}: its images have shape {shape}; use images of 1 pixel to 100 megapixels.")
            for index in range(count):
                record = file.read(size)
                if len(record) < size:
                    raise UserError(f"{path}: truncated after {index} of {count} records. Download it again.")
                yield np.frombuffer(record, np.uint8).reshape(shape)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: cannot be read ({error}). Download it again.") from error


def read_digits(folder: Path, prefix: str) -> Digits:
    """Reads the `train` or `t10k` images and labels of a folder."""
    images, labels = find(folder, prefix, "images"), find(folder, prefix, "labels")
    if images is None or labels is None:
        raise UserError(
            f"{folder}: {prefix}-images-idx3-ubyte and {prefix}-labels-idx1-ubyte (gzipped or not) must both be there. "
            "Point --mnist_dir at the folder with MNIST's four files."
        )
    digits = Digits(np.array(list(records(images, 3))), np.array(list(records(labels, 1))))
    if digits.images.shape != (len(digits.labels), 28, 28):
        raise UserError(
            f"{images}: has shape {digits.images.shape} for {len(digits.labels)} labels. "
            "Use 28×28 images with one label each."
        )
    return digits
