"""Keeps a command's outputs from replacing its inputs, or anything else that it did not write."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from objectwise.data import files
from objectwise.data.errors import UserError

_MARKER = ".objectwise-output"


def claim(output: Path, names: Sequence[str], inputs: Iterable[Path] = ()) -> None:
    """Makes the folder, if writing these names in it can only replace earlier outputs that are not inputs now."""
    targets = [(output / name).resolve() for name in names]
    for path in inputs:
        if any(path.resolve().is_relative_to(target) for target in targets):
            raise UserError(f"--output={output}: would overwrite the input {path}. Choose another folder.")
    taken = [name for name in names if os.path.lexists(output / name)]
    if taken and not (output / _MARKER).exists():
        raise UserError(f"--output={output}: has {taken[0]}, which Objectwise did not write. Choose another folder.")
    files.make_folder(output, "--output")
    (output / _MARKER).touch()
