"""The commands on a trained model, and shared flags. Each imports TensorFlow only once its flags are found good."""

import argparse
import contextlib
import dataclasses
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from absl import logging

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.reading import Reading
from objectwise.runner import overrides
from objectwise.runner.app import App, Command
from objectwise.runner.startup import expect_one_call, start_tensorflow
from objectwise.runner.tasks.settings import MaskConfig


def path_flag(text: str) -> Path:
    if not text:  # An unset shell variable must not mean the current folder.
        raise argparse.ArgumentTypeError("is empty; give a path")
    return Path(text).expanduser()


class OnlyOnce(argparse.Action):
    """For a flag that names the user's files. argparse would drop all but the last in silence."""

    def __call__(self, parser: argparse.ArgumentParser, flags: argparse.Namespace, value: Any, *_: Any) -> None:
        if getattr(flags, self.dest) not in (None, value):
            raise argparse.ArgumentError(self, "takes one path; put the files, or links to them, in one folder")
        setattr(flags, self.dest, value)


class _Inputs(argparse.Action):
    """Gathers `Paths`: one path, or a list of several."""

    def __call__(self, parser: argparse.ArgumentParser, flags: argparse.Namespace, values: Any, *_: Any) -> None:
        paths = [*_listed(getattr(flags, self.dest)), *values]
        setattr(flags, self.dest, paths if len(paths) > 1 else paths[0])


def _listed(paths: Path | list[Path] | None) -> list[Path]:
    return [paths] if isinstance(paths, Path) else paths or []


def integer_flag(lowest: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not lowest <= int(text) < 2**31:
            raise argparse.ArgumentTypeError(f"must be from {lowest} to {2**31 - 1}")
        return int(text)

    return integer


def counts_flag(text: str) -> list[int]:
    try:
        return sorted(set(map(integer_flag(1), text.split(","))))
    except ValueError as error:
        raise argparse.ArgumentTypeError("must be whole numbers with commas between them, such as 2,5,10") from error


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a shipped model's name, a run folder or an export")


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=path_flag, action=OnlyOnce, help="your own files, in place of the preset's data set"
    )
    parser.add_argument("--mnist_dir", type=path_flag, help="MNIST's IDX files, for data sets built from digits")
    add_channel_flag(parser)


def add_channel_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "use only this channel of each image: a number from 1, as in ImageJ, or red, green or blue"
    parser.add_argument("--channel", type=_channel_flag, help=meaning)


def _channel_flag(text: str) -> str:
    try:
        return Reading(channel=text).channel
    except UserError as error:
        raise argparse.ArgumentTypeError("must be a number from 1, or red, green, blue or all") from error


def _length_flag(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError("must be a number of micrometres above 0, such as 0.65")


def reading_overrides(flags: argparse.Namespace) -> list[str]:
    """Returns the `--config.FIELD` flags that `--channel` and `--pixel_size` are short for."""
    given = {name: getattr(flags, name, None) for name in ("channel", "pixel_size")}
    return [f"--config.{name}={value}" for name, value in given.items() if value is not None]


def add_preset_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", help="`objectwise APP` lists them, with the defaults")
    add_data_flags(parser)
    parser.add_argument("--steps", type=integer_flag(1), help="short for --config.steps")


def _evaluate_flags(parser: argparse.ArgumentParser) -> None:
    add_model_flag(parser)
    add_data_flags(parser)
    parser.add_argument("--examples", type=integer_flag(0), help="short for --config.test_examples; 0 scores all")


def _evaluate(app: App, flags: argparse.Namespace) -> None:
    require_paths(flags.data, flags.mnist_dir)
    start_tensorflow()
    from objectwise.data.readers import sources
    from objectwise.runner import datasets, trained

    asked = [*flags.overrides, *([] if flags.examples is None else [f"--config.test_examples={flags.examples}"])]
    model, config, _ = trained.load(app, flags.model, asked)
    task = app.task_for(config)
    source = datasets.scored_source(task, config, flags.data, flags.mnist_dir)
    if flags.data is None:
        logging.info("Scoring the %s split of the data set %s.", config.test_split, config.dataset)
    elif not config.slow_to_score:  # A preset's limit is then only for its own test split.
        config = overrides.apply(dataclasses.replace(config, test_examples=0), asked)
    scores = task.evaluate(model, sources.first(source, config.test_examples), config)
    if "labelled_examples" in scores:
        logging.info("%d of %d examples have labels.", scores["labelled_examples"], scores["examples"])
    if scores["examples"] == config.test_examples:
        logging.info("Stopped after %d examples. --examples=0 scores all.", config.test_examples)
    print(json.dumps(scores))


def _export_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--run_dir", "--model", dest="model", required=True, help="a run folder, or any other MODEL to export anew")
    add("--output", type=path_flag, required=True, help="gets the next version number, as TF Serving expects")


def _export(app: App, flags: argparse.Namespace) -> None:
    start_tensorflow()
    from objectwise.exported import saved_model
    from objectwise.runner import trained

    model, config, snapshot = trained.load(app, flags.model, flags.overrides)
    if (flags.output / "saved_model.pb").exists():
        raise UserError(f"--output={flags.output}: is one version of an export. Give the folder above it.")
    files.make_folder(flags.output, "--output")
    print(saved_model.write(model, {**snapshot.record, "config": dataclasses.asdict(config)}, flags.output))


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    inputs = "a file or a folder; repeatable"
    parser.add_argument("--input", type=path_flag, action=_Inputs, nargs="+", required=True, help=inputs)
    parser.add_argument("--output", type=path_flag, required=True, help="a folder for the results and report.html")
    add_channel_flag(parser)


def add_predict_flags(parser: argparse.ArgumentParser, exports: bool = True) -> None:
    add_model_flag(parser)
    add_input_flags(parser)
    meaning = "a pixel's side in micrometres, for measurements; default: a TIFF file's own"
    parser.add_argument("--pixel_size", type=_length_flag, metavar="MICROMETRES", help=meaning)
    if exports:
        formats = "also write the objects in this format; repeatable"
        parser.add_argument("--export", action="append", choices=MaskConfig.export_formats, help=formats)


def _predict(app: App, flags: argparse.Namespace) -> None:
    require_paths(flags.input)
    start_tensorflow()
    from objectwise.data.readers import images
    from objectwise.runner import trained

    if isinstance(flags.input, Path) and flags.input.is_file() and images.is_image(flags.input):
        expect_one_call()
    model, config, _ = trained.load(app, flags.model, flags.overrides)
    end_prediction(flags, app.task_for(config).predict(model, flags.input, flags.output, config, title_of(flags)))


def title_of(flags: argparse.Namespace) -> str:
    """Returns the title of a prediction's report."""
    first, *others = _listed(flags.input)
    return f"{getattr(flags, 'model_title', flags.model)} on {first}" + f" and {len(others)} more" * bool(others)


def end_prediction(flags: argparse.Namespace, failures: list[str]) -> None:
    print(flags.output / "report.html")
    if failures:
        raise UserError("\n  ".join([f"{len(failures)} of the inputs could not be done:", *failures]))


def require_paths(*paths: Path | list[Path] | None) -> None:
    for path in (path for given in paths for path in _listed(given)):
        if not path.exists():
            raise UserError(f"{path}: no such file or folder. Check the path.")


def load_model(app: App, flags: argparse.Namespace, *paths: Path | None) -> tuple[Any, Any]:
    """Returns the model of `--model` and its settings, once `paths` are known to exist."""
    require_paths(*paths)
    start_tensorflow()
    from objectwise.runner import trained

    return trained.load(app, flags.model, flags.overrides)[:2]


COMMANDS = {
    "evaluate": Command("print a model's scores as JSON", _evaluate_flags, _evaluate),
    "export": Command("write a SavedModel for TF Serving", _export_flags, _export),
    "predict": Command("run a model on your files, and write a report", add_predict_flags, _predict),
}
