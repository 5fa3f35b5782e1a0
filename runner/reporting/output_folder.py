"""Keeps a command's outputs from replacing its inputs, or anything else that it did not write."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from objectwise.data import files
from objectwise.data.errors import UserError

_MARKER = ".objectwise-output"  # Its lines name the results of the last prediction. Version 1 left it empty.
_RESULTS_OF_VERSION_1 = (
    *("masks", "overlays", "videos", "denoised", "tracks.txt", "tracks.mp4", "groups.csv"),
    *("objects.jsonl", "classes.jsonl", "clusters.jsonl", "results.jsonl"),
)
_WRITTEN_IN_FOLDERS = ("*.png", "*.jpg", "*.mp4", "tracks.txt")


def claim(output: Path, names: Sequence[str], inputs: Iterable[Path] = ()) -> None:
    """Makes the folder, if writing these names in it can only replace earlier outputs that are not inputs now."""
    targets = [(output / name).resolve() for name in names]
    for path in inputs:
        if any(path.resolve().is_relative_to(target) for target in targets):
            raise UserError(f"--output={output}: would overwrite the input {path}. Choose another folder.")
    _refuse_if_taken(output, () if (output / _MARKER).exists() else names)
    files.make_folder(output, "--output")
    (output / _MARKER).touch()
    for leftover in filter(files.is_partial, output.iterdir()):
        if leftover.is_file():
            leftover.unlink()


def claim_for_results(output: Path, names: Sequence[str], inputs: Iterable[Path]) -> None:
    """Also removes the last prediction, so that no result of it can be taken for one of this."""
    marker, earlier = output / _MARKER, list[str]()
    if marker.exists():
        listed = marker.read_text().split() or [name for name in _RESULTS_OF_VERSION_1 if name in names]
        earlier = [path.name for path in output.iterdir() if path.name in (*listed, "report.html")]
    _refuse_if_taken(output, [name for name in names if name not in earlier])
    claim(output, [*names, *earlier], inputs)
    for name in sorted(earlier, key=lambda name: name != "report.html"):  # No report may outlive its results.
        _remove_results(output / name)
    marker.write_text("\n".join(dict.fromkeys([*names, *(x for x in earlier if (output / x).exists())])))


def _refuse_if_taken(output: Path, names: Sequence[str]) -> None:
    if taken := [name for name in names if os.path.lexists(output / name)]:
        raise UserError(f"--output={output}: has {taken[0]}, which Objectwise did not write. Choose another folder.")


def _remove_results(path: Path) -> None:
    """Leaves what a user added to a folder, unless it looks like a result."""
    if not path.is_dir():
        path.unlink()
        return
    for found in [*sorted(path.rglob("*"), reverse=True), path]:
        if found.is_dir():
            with contextlib.suppress(OSError):  # It is not empty, or is a link.
                found.rmdir()
        elif files.is_partial(found) or any(map(found.match, _WRITTEN_IN_FOLDERS)):
            found.unlink()
