"""Opens MODEL, which is a shipped model's name, a run folder or an export, for an app."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from objectwise.data.errors import UserError
from objectwise.exported import saved_model
from objectwise.exported.snapshot import Snapshot
from objectwise.models import Model
from objectwise.runner import overrides, records
from objectwise.runner.app import App
from objectwise.runner.config import Config
from objectwise.runner.run_folder import RunFolder
from objectwise.runner.stored_config import stored_config
from objectwise.runner.tasks import familiarity


class Trained(NamedTuple):
    model: Model
    config: Config
    snapshot: Snapshot

    def rebuilt(self, config: Config) -> Model:
        """Returns the model with other `inference_fields`."""
        model = construct(config, dtype="float32")
        model.build((None, *self.snapshot.record["input_shape"]))
        self.snapshot.copy_to(model)
        return model


def snapshot_of_any_app(name: str | Path) -> Snapshot:
    run = RunFolder(Path(name))
    return run.snapshot() if run.record_file.exists() else saved_model.read(saved_model.locate(name))


def read_snapshot(app: App, name: str | Path) -> Snapshot:
    snapshot = snapshot_of_any_app(name)
    records.check_app(name, snapshot.record["app"], app.name)
    return snapshot


def construct(config: Config, **keras_arguments: Any) -> Model:
    """Returns the unbuilt model. The arguments that it refuses came from flags, so they are the user's to cure."""
    try:
        return config.make_model(**keras_arguments)
    except ValueError as error:
        raise UserError(f"--config: {error}") from error


def build_model(app: App, config: Config, **keras_arguments: Any) -> Model:
    model = construct(config, **keras_arguments)
    model.build((None, *app.task_for(config).input_shape(config)))
    return model


def load(app: App, name: str | Path, flags: Sequence[str] = ()) -> Trained:
    """Returns the model in float32, after `--config.FIELD` flags for inference."""
    snapshot = read_snapshot(app, name)
    config = stored_config(app, snapshot.record, snapshot.origin)
    config = overrides.apply(config, flags, allowed=config.inference_fields)
    model = build_model(app, config, dtype="float32")
    snapshot.copy_to(model)
    familiarity.remember(model, snapshot.record)
    return Trained(model, config, snapshot)
