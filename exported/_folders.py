"""Finds an export's folder. It needs no TensorFlow, so that a wrong name is refused at once."""

from pathlib import Path

from objectwise import exported
from objectwise.data.errors import UserError, unknown_name

_EXTRAS = "assets.extra"
_RECORD = f"{_EXTRAS}/objectwise.json"
_OWN_WEIGHTS = "weights.npz"  # What a shipped model with a backbone has in place of a SavedModel.


def locate(name: str | Path) -> Path:
    """Returns the version folder for a shipped model's name, a version folder, or the folder above one."""
    folder = Path(name)
    # A folder that merely shares a shipped model's name does not hide that model.
    for candidate in (folder, *([exported.path(str(name))] if str(name) in exported.names() else [])):
        if _holds_model(candidate):
            return candidate
        versions = _versions(candidate) if candidate.is_dir() else {}
        if saved := [number for number, path in versions.items() if _holds_model(path)]:
            return versions[max(saved)]
    if (folder / "run.json").exists():
        raise UserError(f"{folder}: a run folder, not an export. Export it first.")
    if folder.exists() or len(folder.parts) > 1:
        cause = "holds no model" if folder.exists() else "no such folder"
        raise UserError(f"{folder}: {cause}. Give a run folder, an export, or one of {', '.join(exported.names())}.")
    raise unknown_name("model or folder", str(name), exported.names())


def _record_file(folder: Path) -> Path:
    if not (folder / _RECORD).exists():
        raise UserError(f"{folder}: lacks {_RECORD}, so Objectwise did not export it. Give one of its exports.")
    return folder / _RECORD


def _holds_model(folder: Path) -> bool:
    return (folder / "saved_model.pb").exists() or ((folder / _OWN_WEIGHTS).exists() and (folder / _RECORD).exists())


def _versions(base: Path) -> dict[int, Path]:
    return {int(path.name): path for path in base.iterdir() if path.name.isdecimal()}
