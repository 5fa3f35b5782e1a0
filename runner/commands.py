"""The four commands of every app, and their flags. Each imports TensorFlow only once its flags are found good."""

import argparse
import dataclasses
import json
from collections.abc import Callable
from pathlib import Path

from absl import logging

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.runner import overrides
from objectwise.runner.app import App, Command
from objectwise.runner.startup import _expect_one_call, start_tensorflow


def path_flag(text: str) -> Path:
    if not text:  # An unset shell variable must not mean the current folder.
        raise argparse.ArgumentTypeError("is empty; give a path")
    return Path(text).expanduser()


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
    parser.add_argument("--data", type=path_flag, help="your own files, in place of the preset's data set")
    parser.add_argument("--mnist_dir", type=path_flag, help="MNIST's IDX files, for data sets built from digits")


def add_preset_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", help="default: general or video_general with --data, and otherwise the app's first")
    add_data_flags(parser)
    parser.add_argument("--steps", type=integer_flag(1), help="short for --config.steps")


def _train_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--run_dir", type=path_flag, required=True, help="where the run is kept; the same command resumes it")
    add_preset_flags(parser)
    add("--seed", type=integer_flag(0), default=0, help="of the weights, the data's order and the noise")
    add("--init_from", metavar="MODEL", help="start from this model's weights and, without --preset, its settings")
    add("--strategy", choices=("auto", "single", "mirrored", "multi_worker"), default="auto", help="default: auto")
    add(
        "--precision",
        choices=("float32", "mixed_bfloat16", "mixed_float16"),
        default="float32",
        help="default: float32",
    )
    add("--accumulation_steps", type=integer_flag(1), default=1, metavar="N", help="compute each batch in N parts")
    add("--checkpoint_every", type=integer_flag(1), default=0, metavar="STEPS", help="default: once a minute")
    add("--compiler", choices=("auto", "xla", "plain"), default="auto", help="default: whichever is faster here")
    add("--deterministic", action="store_true", help="repeat results bit for bit, on a GPU too; slower")
    parser.set_defaults(owns_process=True)


def _train(app: App, flags: argparse.Namespace) -> None:
    if flags.steps:
        flags.overrides = [*flags.overrides, f"--config.steps={flags.steps}"]
    if flags.preset or not flags.init_from:
        overrides.apply(app.preset(flags.preset or app.preset_for(flags.data)), flags.overrides)
    require_paths(flags.data, flags.mnist_dir)
    start_tensorflow()
    from objectwise.runner.training import train

    options = train.Options(**{field.name: getattr(flags, field.name) for field in dataclasses.fields(train.Options)})
    progress = train.train(app, options)
    print(json.dumps({"run_dir": str(flags.run_dir), "steps": progress.step, "seconds": round(progress.seconds, 1)}))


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


def add_predict_flags(parser: argparse.ArgumentParser) -> None:
    add_model_flag(parser)
    parser.add_argument("--input", type=path_flag, required=True, help="a file or a folder")
    parser.add_argument("--output", type=path_flag, required=True, help="a folder for the results and report.html")


def _predict(app: App, flags: argparse.Namespace) -> None:
    require_paths(flags.input)
    start_tensorflow()
    from objectwise.data.readers import images
    from objectwise.runner import trained

    if flags.input.is_file() and images.is_image(flags.input):
        _expect_one_call()
    model, config, _ = trained.load(app, flags.model, flags.overrides)
    title = f"{flags.model} on {flags.input}"
    end_prediction(flags, app.task_for(config).predict(model, flags.input, flags.output, config, title))


def end_prediction(flags: argparse.Namespace, failures: list[str]) -> None:
    print(flags.output / "report.html")
    if failures:
        raise UserError("\n  ".join([f"{len(failures)} of the inputs could not be done:", *failures]))


def require_paths(*paths: Path | None) -> None:
    for path in paths:
        if path is not None and not path.exists():
            raise UserError(f"{path}: no such file or folder. Check the path.")


COMMANDS = {
    "train": Command("train a model, or resume its run", _train_flags, _train),
    "evaluate": Command("print a model's scores as JSON", _evaluate_flags, _evaluate),
    "export": Command("write a SavedModel for TF Serving", _export_flags, _export),
    "predict": Command("run a model on your files, and write a report", add_predict_flags, _predict),
}
