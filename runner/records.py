"""Finds which app a MODEL belongs to, without TensorFlow, so that a wrong name is refused at once."""

from pathlib import Path

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.exported import folders


def app_name(model: str | Path) -> str:
    run = Path(model, "run.json")
    record = run if run.is_file() else folders.record_file(folders.locate(model))
    return files.read_versioned_json(record, 2**31, ("app",))["app"]


def check_app(model: str | Path, owner: str, app: str) -> None:
    if owner != app:
        raise UserError(f"{model}: a model of the app {owner}, not {app}. Run `objectwise {owner}` with it.")
