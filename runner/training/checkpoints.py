"""Checkpoints: one `.npz` file each, whose checksums show damage, and which holds no pickles."""

import dataclasses
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
from absl import logging

from objectwise.data import files
from objectwise.data.errors import UserError

_KEPT = 3


@dataclasses.dataclass
class Progress:
    """The state of a run beside its variables."""

    step: int = 0
    seconds: float = 0.0
    finished: bool = False
    loss_scale: float = 1.0
    best_loss: float | None = None
    validations_since_best: int = 0
    candidate_losses: list[float | None] = dataclasses.field(default_factory=list)  # None for one that diverged.
    other_steps: int = 0  # Those of the other candidates.

    @property
    def all_steps(self) -> int:
        """Unlike `step`, it never goes back."""
        return self.step + self.other_steps


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    arrays: dict[str, np.ndarray]

    def under(self, prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): array for name, array in self.arrays.items() if name.startswith(prefix)}

    def encode(self) -> bytes:
        buffer = io.BytesIO()
        progress = json.dumps(dataclasses.asdict(self.progress) | {"num_arrays": len(self.arrays)})
        np.savez(buffer, allow_pickle=False, progress=progress, **self.arrays)
        return buffer.getvalue()

    @classmethod
    def decode(cls, content: bytes) -> "Checkpoint":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Reading each member to its end is what checks it.
            members = {member.filename.removesuffix(".npy"): archive.read(member) for member in archive.infolist()}
        arrays = {name: np.load(io.BytesIO(member), allow_pickle=False) for name, member in members.items()}
        progress = json.loads(str(arrays.pop("progress")))
        if progress.pop("num_arrays") != len(arrays):
            raise ValueError("arrays are missing")
        return cls(Progress(**progress), arrays)


def _by_step(folder: Path) -> dict[int, Path]:
    matches = ((re.fullmatch(r"step-(\d+)\.npz", path.name), path) for path in folder.glob("*.npz"))
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint, and only then removes old ones."""
    folder.mkdir(exist_ok=True)
    with files.whole_file(folder / f"step-{checkpoint.progress.all_steps:08}.npz") as file:
        file.write(checkpoint.encode())
    for path in [path for step, path in _by_step(folder).items() if step <= checkpoint.progress.all_steps][:-_KEPT]:
        path.unlink()


def latest(folder: Path) -> Checkpoint | None:
    """Returns the newest checkpoint that is whole, or None if none was ever written."""
    paths = list(_by_step(folder).values())
    for path in reversed(paths):
        try:
            return Checkpoint.decode(path.read_bytes())
        except Exception as error:  # What zipfile and NumPy raise depends on which bytes are wrong.
            logging.warning("%s is damaged (%s). Falling back to the checkpoint before it.", path, error)
    if paths:
        raise UserError(f"{folder}: every checkpoint is damaged. Restore one, or train in another --run_dir.")
    return None
