"""Writes a COCO data set whose annotations come a picture at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from objectwise.runner.reporting import _coco


class GrowingCoco:
    """Keeps its annotations in a file, so that they need not wait in memory."""

    def __init__(self, waiting: IO[str]) -> None:
        self._waiting = waiting

    def add(self, annotations: Iterable[_coco.Entry]) -> None:
        """Their `image_id` is the picture's position among all."""
        self._waiting.writelines(f"{json.dumps(entry)}\n" for entry in annotations)

    def content(self, images: Sequence[_coco.Entry], classes: Sequence[str]) -> Iterator[bytes]:
        yield b'{"annotations": ['
        self._waiting.seek(0)
        for number, entry in enumerate(map(json.loads, self._waiting), 1):
            entry |= {"id": number, "image_id": images[entry["image_id"]]["id"]}
            yield (b",\n" if number > 1 else b"\n") + json.dumps(entry).encode()
        rest = _coco.data_set(list(images), [], classes)
        del rest["annotations"]
        yield f"\n], {json.dumps(rest)[1:]}\n".encode()
