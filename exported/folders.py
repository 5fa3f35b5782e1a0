"""Finds an export's folder. It needs no TensorFlow, so that a wrong name is refused at once."""

from pathlib import Path

from objectwise.data.errors import UserError, unknown_name

EXTRAS = "assets.extra"
RECORD = f"{EXTRAS}/objectwise.json"
OWN_WEIGHTS = "weights.npz"  # What a shipped model with a backbone has in place of a SavedModel.
NOT_IN_WHEEL = ("hart_pedestrians", "mohart_pedestrians", "sqair_pedestrians")
_SHIPPED = Path(__file__).parent


def names() -> list[str]:
    """Returns the names of the shipped models."""
    return sorted({file.parents[2].name for file in _SHIPPED.glob(f"*/[0-9]*/{RECORD}")})


def path(name: str) -> Path:
    """Returns a shipped model's folder, as `--model_base_path` takes it. One with a backbone needs `export` first."""
    if name not in names():
        raise _absent("shipped model", name)
    return _SHIPPED / name


def locate(name: str | Path) -> Path:
    """Returns the version folder for a shipped model's name, a version folder, or the folder above one."""
    folder = Path(name)
    # A folder that merely shares a shipped model's name does not hide that model.
    for candidate in (folder, *([path(str(name))] if str(name) in names() else [])):
        if _holds_model(candidate):
            return candidate
        numbered = versions(candidate) if candidate.is_dir() else {}
        if saved := [number for number, version in numbered.items() if _holds_model(version)]:
            return numbered[max(saved)]
    if (folder / "run.json").exists():
        raise UserError(f"{folder}: a run folder, not an export. Export it first.")
    if folder.exists() or len(folder.parts) > 1:
        cause = "holds no model" if folder.exists() else "no such folder"
        raise UserError(f"{folder}: {cause}. Give a run folder, an export, or one of {', '.join(names())}.")
    raise _absent("model or folder", str(name))


def _absent(kind: str, name: str) -> UserError:
    if name in NOT_IN_WHEEL:
        return UserError(
            f"{name}: is for non-commercial use only, so the installed package lacks it. Give the path of "
            f"exported/{name} in a checkout of the repository."
        )
    return unknown_name(kind, name, names())


def record_file(folder: Path) -> Path:
    if not (folder / RECORD).exists():
        raise UserError(f"{folder}: lacks {RECORD}, so Objectwise did not export it. Give one of its exports.")
    return folder / RECORD


def _holds_model(folder: Path) -> bool:
    return (folder / "saved_model.pb").exists() or ((folder / OWN_WEIGHTS).exists() and (folder / RECORD).exists())


def versions(base: Path) -> dict[int, Path]:
    return {int(folder.name): folder for folder in base.iterdir() if folder.name.isdecimal()}
