"""A CSV file whose columns are known only when all its rows are."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from objectwise.data.csv_writing import csv_bytes


class GrowingTable:
    """Keeps its rows in a file, so that they need not wait in memory. A cell that a row lacks stays empty."""

    def __init__(self, waiting: IO[str], first_columns: Sequence[str]) -> None:
        self._waiting, self._first, self._names = waiting, tuple(first_columns), list[str]()

    def add(self, shared: Mapping[str, Any], columns: Mapping[str, Sequence[Any]]) -> None:
        """Adds a row for each value of the `columns`, all with the `shared` values."""
        # Those in micrometres come last, so that the channels stay together whichever file is first.
        self._names = sorted(dict.fromkeys([*self._names, *columns]), key=lambda name: "_um" in name)
        self._waiting.write(json.dumps([shared, columns]) + "\n")

    def content(self) -> Iterator[bytes]:
        yield csv_bytes([(*self._first, *self._names)])
        self._waiting.seek(0)
        for shared, columns in map(json.loads, self._waiting):
            first, blank = [shared.get(name, "") for name in self._first], [""] * len(next(iter(columns.values())))
            rows = zip(*(columns.get(name, blank) for name in self._names), strict=True)
            yield csv_bytes((*first, *row) for row in rows)
