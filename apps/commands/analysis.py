"""`probe`, `traverse`, `inspect` and `generalize`: commands that look inside a trained model."""

import argparse
import itertools
import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.runner import App, Command, commands
from objectwise.runner.startup import start_tensorflow

if TYPE_CHECKING:
    from objectwise.data.example import Example
    from objectwise.runner.reporting.report import Section
    from objectwise.runner.trained import Trained


def _flags(examples: int, output: bool = False, own_data: bool = True) -> Callable[[argparse.ArgumentParser], None]:
    def add_flags(parser: argparse.ArgumentParser) -> None:
        commands.add_model_flag(parser)
        if own_data:
            commands.add_data_flags(parser)
        parser.set_defaults(data=None, mnist_dir=None)
        add = parser.add_argument
        add("--examples", type=commands.integer_flag(0), default=examples, help="0 takes all; default: %(default)s")
        if output:
            add("--output", type=commands.path_flag, required=True, help="a folder for report.html")

    return add_flags


def _load(app: App, flags: argparse.Namespace) -> "Trained":
    commands.require_paths(flags.data, flags.mnist_dir)
    start_tensorflow()
    from objectwise.runner import trained

    loaded = trained.load(app, flags.model, flags.overrides)
    if loaded.model.input_key != "image":
        raise UserError(f"{flags.model}: is a model of video. Give one of still images.")
    return loaded


def _load_slots(app: App, flags: argparse.Namespace) -> "Trained":
    loaded = _load(app, flags)
    if not hasattr(loaded.model, "num_slots"):
        raise UserError(f"{flags.model}: has no slots. Give a model that splits images.")
    return loaded


def _examples(app: App, flags: argparse.Namespace, loaded: "Trained") -> Iterator["Example"]:
    from objectwise.data.readers import sources
    from objectwise.runner import datasets
    from objectwise.runner.reporting.progress import progress_bar

    source = datasets.scored_source(app.task_for(loaded.config), loaded.config, flags.data, flags.mnist_dir)
    return (item.load() for item in progress_bar(sources.first(source, flags.examples)(), unit=" images", delay=2))


def _report(flags: argparse.Namespace, title: str, sections: Callable[[], list["Section"]]) -> None:
    from objectwise.runner.reporting import predicting
    from objectwise.runner.reporting.output_folder import REPORT, OutputFolder

    with OutputFolder(flags.output, (REPORT,), predicting.input_paths(flags.data)) as output:
        output.write_report(f"{title} of {flags.model}", sections())
    print(flags.output / REPORT)


def _probe(app: App, flags: argparse.Namespace) -> None:
    loaded = _load_slots(app, flags)
    from objectwise.runner.tasks.analysis import scores

    print(json.dumps(scores.probe(loaded.model, _examples(app, flags, loaded))))


def _generalize(app: App, flags: argparse.Namespace) -> None:
    loaded = _load(app, flags)
    from objectwise.runner.tasks.analysis import scores

    print(json.dumps(scores.generalize(loaded, flags.examples, flags.mnist_dir)))


def _traverse_flags(parser: argparse.ArgumentParser) -> None:
    _flags(64, output=True)(parser)
    parser.add_argument("--latents", type=commands.integer_flag(1), default=10, help="how many to show; default: 10")


def _traverse(app: App, flags: argparse.Namespace) -> None:
    loaded = _load(app, flags)
    from objectwise.models import SegmentationModel
    from objectwise.runner.tasks.analysis import traversal

    draw = traversal.of_slots if isinstance(loaded.model, SegmentationModel) else traversal.of_latents
    small = ({"image": resizing.fit(x["image"], loaded.model.image_shape)} for x in _examples(app, flags, loaded))
    _report(flags, "The latents", lambda: draw(loaded.model, list(small), flags.latents))


def _inspect(app: App, flags: argparse.Namespace) -> None:
    loaded = _load_slots(app, flags)
    from objectwise.data import catalog
    from objectwise.data.generators import generated
    from objectwise.runner.tasks.analysis import inspection

    name, ambiguous = loaded.config.dataset, []
    if flags.data is None and name in catalog.SETS and generated.AMBIGUOUS in catalog.SETS[name].sizes:
        ambiguous = list(itertools.islice(generated.generate(name, generated.AMBIGUOUS), 2))
    _report(flags, "The slots", lambda: inspection.sections(loaded, _examples(app, flags, loaded), ambiguous))


TRAVERSE = Command("draw what each latent does", _traverse_flags, _traverse)
FOR_SLOTS = {
    "probe": Command("read colour, shape, position and size from the slots, linearly", _flags(1000), _probe),
    "traverse": TRAVERSE,
    "inspect": Command("draw the slots, iterations, samples, edits and embedding", _flags(200, output=True), _inspect),
    "generalize": Command("score scenes unlike those of training", _flags(200, own_data=False), _generalize),
}
