"""`objectwise compare`: scores segmentation models of any apps on the same scenes, and draws them side by side."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from objectwise.apps import all_apps
from objectwise.data.errors import UserError
from objectwise.runner import App, cli, commands
from objectwise.runner.startup import start_tensorflow

if TYPE_CHECKING:
    from objectwise.data.example import Source
    from objectwise.runner.trained import Trained


def _names(text: str) -> list[str]:
    names = list(dict.fromkeys(filter(None, (name.strip() for name in text.split(",")))))
    if not names:
        raise argparse.ArgumentTypeError("is empty; give models with commas between them")
    return names


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = cli.Parser(prog="objectwise compare", description=__doc__)
    add = parser.add_argument
    add("--models", type=_names, required=True, help="shipped names, run folders or exports, with commas between them")
    add(
        "--data",
        type=commands.path_flag,
        action=commands.OnlyOnce,
        help="your files, or a generated set's name; default: the first model's set",
    )
    add("--mnist_dir", type=commands.path_flag, help="MNIST's IDX files, for data sets built from digits")
    add("--examples", type=commands.integer_flag(0), default=200, help="0 takes all; default: %(default)s")
    add("--output", type=commands.path_flag, default=Path("objectwise_compare"), help="default: %(default)s")
    return parser.parse_args(argv[1:])


def _load(name: str) -> tuple[App, "Trained"]:
    from objectwise.models import SegmentationModel, VideoSegmentationModel
    from objectwise.runner import trained

    owner = trained.snapshot_of_any_app(name).record["app"]
    if owner not in all_apps():
        raise UserError(f"{name}: a model of the app {owner}, which this release lacks. Upgrade Objectwise.")
    loaded = trained.load(all_apps()[owner], name)
    if not isinstance(loaded.model, SegmentationModel | VideoSegmentationModel):
        raise UserError(f"{name}: does not split images or video. Take it out of --models.")
    return all_apps()[owner], loaded


def _source(flags: argparse.Namespace, loaded: Sequence[tuple[App, "Trained"]]) -> "Source":
    """A path is read as video if any model is one of video."""
    from objectwise.data import catalog
    from objectwise.data.generators import generated
    from objectwise.data.readers import sources
    from objectwise.runner import datasets

    if flags.data is None or (not flags.data.exists() and str(flags.data) in generated.SETS):
        name = str(flags.data or loaded[0][1].config.dataset)
        if name not in generated.SETS:
            raise UserError(f"{flags.models[0]}: has no data set of its own. Give one with --data.")
        split = "test" if "test" in generated.SETS[name].splits else next(iter(generated.SETS[name].splits))
        return sources.from_examples(lambda: catalog.SETS[name].examples(split, 0, flags.mnist_dir))
    app, (_, config, _) = max(loaded, key=lambda pair: pair[1].model.input_key == "frames")
    return datasets.own_source(app.task_for(config), config, flags.data, training=False)


def _run(flags: argparse.Namespace) -> None:
    commands.require_paths(flags.mnist_dir)
    start_tensorflow()
    from objectwise.data.readers import sources
    from objectwise.runner.reporting import predicting
    from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
    from objectwise.runner.tasks.segmentation import comparison

    loaded = [_load(name) for name in flags.models]
    source = sources.first(_source(flags, loaded), flags.examples)
    inputs = predicting.input_paths(flags.data) if flags.data and flags.data.exists() else ()
    with OutputFolder(flags.output, (REPORT, "scores.csv"), inputs) as output:
        models = {name: trained.model for name, (_, trained) in zip(flags.models, loaded, strict=True)}
        table = comparison.write(models, source, output)
    print(table, end="")


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run_program(_parse, _run, arguments)


if __name__ == "__main__":
    main()
