"""Finds which app a MODEL belongs to, without TensorFlow, so that a wrong name is refused at once."""

from pathlib import Path

from objectwise import exported
from objectwise.data import files
from objectwise.data.errors import UserError, unknown_name

_EXPORTED = "assets.extra/objectwise.json"


def app_name(model: str | Path) -> str:
    folder = Path(model)
    shipped = [exported.path(str(model))] if str(model) in exported.names() else []
    for base in (folder, *shipped):
        versions = sorted((x for x in base.glob("[0-9]*") if x.name.isdecimal()), key=lambda x: -int(x.name))
        for record in (base / "run.json", base / _EXPORTED, *(version / _EXPORTED for version in versions)):
            if record.is_file():
                return files.read_versioned_json(record, 2**31, ("app",))["app"]
    if (folder / "saved_model.pb").exists() or any(folder.glob("[0-9]*/saved_model.pb")):
        raise UserError(f"{folder}: lacks {_EXPORTED}, so Objectwise did not export it. Give one of its exports.")
    if folder.exists() or len(folder.parts) > 1:
        cause = "holds no model" if folder.exists() else "no such folder"
        raise UserError(f"{folder}: {cause}. Give a run folder, an export, or one of {', '.join(exported.names())}.")
    raise unknown_name("model or folder", str(model), exported.names())


def check_app(model: str | Path, owner: str, app: str) -> None:
    if owner != app:
        raise UserError(f"{model}: a model of the app {owner}, not {app}. Run `objectwise {owner}` with it.")
