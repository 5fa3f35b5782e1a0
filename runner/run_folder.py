"""A run folder: `run.json`, `checkpoints/` and `tensorboard/`, with one writer at a time."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
from absl import logging

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.runner.training import checkpoints

if TYPE_CHECKING:
    from objectwise.exported.snapshot import Snapshot

FORMAT_VERSION = 1
FLAGS_KEY = "flags"  # What a resumed run takes for flags that are left out. It has local paths, so no export gets it.
_KEYS = ("app", "preset", "config", "model", "input_shape", "seed", "precision", "data")
_LOCK = ".lock"
_PACKAGES = ("objectwise", "tensorflow", "keras", "tensorflow-probability", "tensorflow-datasets", "numpy")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.record_file = path, path / "run.json"
        self.checkpoints, self.tensorboard = path / "checkpoints", path / "tensorboard"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Claims the folder for training. The system frees the lock however the process ends."""
        files.make_folder(self.path, "--run_dir")
        if not self.record_file.exists() and (self.checkpoints.exists() or self.tensorboard.exists()):
            raise UserError(f"{self.path}: holds another program's run, with no run.json. Choose another --run_dir.")
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout as error:
            raise UserError(f"{self.path}: in use by another process. Stop it, or choose another --run_dir.") from error
        with lock:
            for leftover in filter(files.is_partial, [*self.path.iterdir(), *self.checkpoints.glob(".*")]):
                if leftover.is_file():
                    leftover.unlink()
            yield

    def read_record(self) -> dict[str, Any]:
        if not self.record_file.is_file():
            raise UserError(f"{self.path}: not a run folder, as it has no run.json. Give the --run_dir of `train`.")
        return files.read_versioned_json(self.record_file, FORMAT_VERSION, _KEYS)

    def record_if_any(self) -> dict[str, Any] | None:
        return self.read_record() if self.record_file.exists() else None

    def write_record(self, record: Mapping[str, Any]) -> None:
        files.write_json(self.record_file, {"format_version": FORMAT_VERSION, **record, "versions": versions()})

    def snapshot(self) -> "Snapshot":
        """Returns the latest weights. A run that is still training can be read."""
        from objectwise.exported.snapshot import Snapshot  # Imports TensorFlow.

        record, checkpoint = self.read_record(), checkpoints.latest(self.checkpoints)
        if checkpoint is None:
            raise UserError(f"{self.path}: has no checkpoint yet. Run `train` first.")
        progress = checkpoint.progress
        if not progress.finished:
            logging.warning(
                "%s is not finished: using step %d of %d.", self.path, progress.step, record["config"]["steps"]
            )
        record.pop(FLAGS_KEY, None)
        trained = {"trained_steps": progress.step, "trained_seconds": round(progress.seconds, 1)}
        losses = {"candidate_losses": progress.candidate_losses} if progress.candidate_losses else {}
        return Snapshot(self.path, record | trained | losses, checkpoint.under("model/"))


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:  # Bazel runs the source without installing it.
            found[package] = "not installed"
    return found


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Names the settings that both have, with other values."""
    return "; ".join(f"{key} was {old[key]}, now {new[key]}" for key in old if key in new and old[key] != new[key])
