"""Training examples, decoded once into a temporary file so that any step's batch can be read at once."""

import functools
import hashlib
import tempfile
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from objectwise.data.example import Example

_FEWEST_TO_HOLD_OUT = 100
_MOST_BYTES_IN_MEMORY = 64_000_000
_WITHOUT = " without "


def same_data(stored: str, fingerprint: str) -> bool:
    """A stored fingerprint that also covers the unhashed keys can be compared only by its number of examples."""
    if _WITHOUT in fingerprint and _WITHOUT not in stored:
        return stored.split()[0] == fingerprint.split()[0]
    return stored == fingerprint


class ExampleStore:
    """Holds examples of equal shapes on disk. The file has no name, so it goes when the process does.

    A tenth of them, up to `held_out_limit`, validate and are not trained on. A small set is used whole for both.
    The `fingerprint` leaves out the keys in `unhashed`.
    """

    def __init__(
        self, examples: Iterable[Example], held_out_limit: int, folder: Path | None = None, unhashed: Sequence[str] = ()
    ) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`close` closes it)
        digest, self.size = hashlib.sha256(), 0
        for example in examples:
            if not self.size:
                self._dtype = np.dtype([(key, array.dtype, array.shape) for key, array in example.items()])
            record = {key: example[key].tobytes() for key in self._dtype.names or ()}
            digest.update(b"".join(value for key, value in record.items() if key not in unhashed))
            self._file.writelines(record.values())
            self.size += 1
        self._file.flush()
        self._lock, self._in_memory = threading.Lock(), None
        if 0 < self._file.tell() <= _MOST_BYTES_IN_MEMORY:  # A small model's step is quicker than reading its batch.
            self._file.seek(0)
            records = np.frombuffer(self._file.read(), self._dtype)
            self._in_memory = {
                key: records[key].copy() for key in self._dtype.names or ()
            }  # Unpacked, they copy faster.
        self.fingerprint = f"{self.size} examples, sha256 {digest.hexdigest()[:16]}"
        if unhashed:
            self.fingerprint += f"{_WITHOUT}{', '.join(unhashed)}"
        shuffled = np.random.RandomState(0).permutation(self.size)
        if self.size < _FEWEST_TO_HOLD_OUT:
            self.held_out, self._training = shuffled[:held_out_limit], shuffled
        else:
            self.held_out, self._training = np.split(shuffled, [min(self.size // 10, held_out_limit)])
        self._order = functools.lru_cache(maxsize=2)(self._shuffle)

    def _shuffle(self, seed: int, epoch: int) -> np.ndarray:
        return np.random.RandomState([seed, epoch]).permutation(self._training)

    def batch_indices(self, seed: int, step: int, batch_size: int, steps: int = 1) -> np.ndarray:
        """Returns the examples of some steps. They depend on nothing else, so a resumed run sees the same ones."""
        start, stop, size = step * batch_size, (step + steps) * batch_size, len(self._training)
        epochs = range(start // size, (stop - 1) // size + 1)
        return np.concatenate([self._order(seed, x)[max(start - x * size, 0) : stop - x * size] for x in epochs])

    def read(self, indices: np.ndarray) -> Example:
        if self._in_memory is not None:
            return {key: np.take(values, indices, axis=0) for key, values in self._in_memory.items()}
        fields = {key: self._dtype[key] for key in self._dtype.names or ()}
        batch = {key: np.empty((len(indices), *field.shape), field.base) for key, field in fields.items()}
        with self._lock:  # Validation reads while training's next batches are fetched.
            for row, index in enumerate(indices.tolist()):
                self._file.seek(index * self._dtype.itemsize)
                for values in batch.values():  # Straight into the batch: for clips, each copy counts.
                    self._file.readinto(values[row : row + 1].reshape(-1).view(np.uint8).data)
        return batch

    def close(self) -> None:
        self._file.close()
