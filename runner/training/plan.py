"""Settles what `train` is to do, from its flags and from the run that it resumes. It needs no TensorFlow."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from objectwise.data.errors import UserError
from objectwise.runner import overrides
from objectwise.runner.app import App
from objectwise.runner.config import Config
from objectwise.runner.run_folder import FLAGS_KEY
from objectwise.runner.stored_config import stored_config

Record = Mapping[str, Any]
_PATHS = ("data", "mnist_dir")
_REMEMBERED = (*_PATHS, "accumulation_steps", "deterministic")  # Unlike the seed and precision, these may change.


@dataclasses.dataclass(frozen=True)
class Options:
    """The flags of `train`, with None for those that were not given. `overrides` holds the `--config.FIELD` flags."""

    run_dir: Path
    preset: str | None = None
    overrides: Sequence[str] = ()
    data: Path | None = None
    mnist_dir: Path | None = None
    init_from: str | None = None
    seed: int | None = None
    precision: str | None = None
    accumulation_steps: int | None = None
    deterministic: bool | None = None
    strategy: str = "auto"
    checkpoint_every: int = 0
    compiler: str = "auto"
    owns_process: bool = False  # Whether Ctrl-C may end the process while it compiles.


@dataclasses.dataclass(frozen=True)
class Plan:
    """Each of these is what a flag gave, or else what the resumed run had, or else the default."""

    preset: str
    config: Config
    seed: int = 0
    precision: str = "float32"
    data: Path | None = None
    mnist_dir: Path | None = None
    accumulation_steps: int = 1
    deterministic: bool = False

    def flags_to_remember(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in _REMEMBERED}
        return values | {name: str(values[name].absolute()) for name in _PATHS if values[name]}


def make_plan(app: App, options: Options, resumed: Record | None, start: Record | None = None) -> Plan:
    """Takes the records of the run in `options.run_dir` and of the model of `--init_from`, where there are any."""
    given = {name: getattr(options, name) for name in ("seed", "precision", *_REMEMBERED)}
    given = {name: value for name, value in given.items() if value is not None}
    if resumed:
        if resumed["app"] != app.name:
            raise another_run(options.run_dir, f"app was {resumed['app']}, now {app.name}")
        if options.preset not in (None, resumed["preset"]):
            raise another_run(options.run_dir, f"preset was {resumed['preset']}, now {options.preset}")
        preset, config = resumed["preset"], stored_config(app, resumed, options.run_dir)
        given = _flags_of_run(resumed, options) | given
    elif start and not options.preset and not _adapts(app, options, start):
        preset, config = start["preset"], stored_config(app, start, Path(options.init_from or ""))
    else:
        preset = options.preset or app.preset_for(options.data)
        config = app.preset(preset)
    if (origin := options.init_from) and not resumed:
        config = config.started_from(str(Path(origin).absolute()) if Path(origin).exists() else origin)
        config = config.replaced(candidates=1)
    config = overrides.apply(config, options.overrides)
    if config.candidates > 1 and (options.init_from or config.starts_from()):
        raise UserError("--config.candidates differ in their initial weights, which this run is given. Leave it out.")
    return Plan(preset, config, **given)


def _adapts(app: App, options: Options, start: Record) -> bool:
    """A preset that is made to adapt a trained model suits `--init_from` better than that model's own."""
    preset = app.preset(app.preset_for(options.data))
    if options.data is None or not preset.starts_from():
        return False
    return preset.can_start_from(stored_config(app, start, Path(options.init_from or "")))


def another_run(run_dir: Path, changed: str) -> UserError:
    return UserError(
        f"{run_dir}: made with another configuration: {changed}. Repeat its settings and data, or "
        f"choose another --run_dir; there, --init_from={run_dir} starts from its weights."
    )


def _flags_of_run(record: Record, options: Options) -> dict[str, Any]:
    flags = {name: value for name, value in record.get(FLAGS_KEY, {}).items() if name in _REMEMBERED}
    for name in _PATHS:
        if flags.get(name) and not getattr(options, name):
            flags[name] = Path(flags[name])
            if not flags[name].exists():
                raise UserError(f"{options.run_dir}: was trained on {flags[name]}, which is gone. Give --{name}=PATH.")
    return flags | {"seed": record["seed"], "precision": record["precision"]}
