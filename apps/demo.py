"""`objectwise demo`: trains RC, and shows it and shipped models splitting scenes, a micrograph and photographs."""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from objectwise.apps import affinity, rc, slot_attention, tally
from objectwise.data.errors import UserError
from objectwise.runner import cli, commands
from objectwise.runner.startup import start_tensorflow

if TYPE_CHECKING:
    from objectwise.runner.reporting import report

_SCENES, _SHOWN = 300, 8
_RC_FLAGS = ("--config.steps=4000", "--config.validate_every=4000")  # Short enough for a slow laptop.


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = cli.Parser(prog="objectwise demo", description=__doc__)
    parser.add_argument(
        "--output", type=commands.path_flag, default=Path("objectwise_demo"), help="default: %(default)s"
    )
    return parser.parse_args(argv[1:])


def _run(flags: argparse.Namespace) -> None:
    start_tensorflow()
    from objectwise.runner.reporting.output_folder import REPORT, OutputFolder

    with OutputFolder(flags.output, (REPORT,)) as output:
        output.write_report("Objectwise demo", [_crowd(), *_photographs(), *_scenes()])
    print(f"Report: {(flags.output / REPORT).resolve()}")


def _scenes() -> list["report.Section"]:
    from objectwise.data.generators import generated
    from objectwise.runner import trained
    from objectwise.runner.reporting import report
    from objectwise.runner.tasks.segmentation.task import assess
    from objectwise.runner.training import train

    with tempfile.TemporaryDirectory() as run_dir:
        train.train(rc.APP, train.Options(Path(run_dir), preset="shapes", overrides=_RC_FLAGS, strategy="single"))
        models = (
            ("Reconstruction Clustering, trained just now", "ami", trained.load(rc.APP, run_dir)),
            ("Slot Attention, as shipped", "fg_ari", trained.load(slot_attention.APP, "slot_attention_tetrominoes")),
        )
    sections = []
    for heading, score, (model, config, _) in models:
        scenes = itertools.islice(generated.generate(config.dataset, config.test_split), _SCENES)
        found = assess(model, scenes, num_drawn=_SHOWN)
        scores = ", ".join(f"{key} {found.scores[key]:.3f}" for key in (score, "miou"))
        text = f"{scores} on {_SCENES} generated {config.dataset} scenes"
        print(f"{heading}: {text}")
        figures = [report.Figure(f"scene {index}", tiles) for index, tiles in enumerate(found.tiles)]
        sections.append(
            report.Section(heading, f"{text}. Neither score can pass 1, and training saw no labels.", figures)
        )
    return sections


def _crowd() -> "report.Section":
    import numpy as np

    from objectwise.data.readers.images import read_image
    from objectwise.runner import trained
    from objectwise.runner.reporting import report
    from objectwise.runner.reporting.results import ObjectsResult

    model, config, _ = trained.load(tally.APP, "tally_general")
    image = read_image(Path(__file__).with_name("nuclei.png"))
    ((name, result),) = tally.APP.task_for(config).results(model, [("nuclei.png", {"image": image})], config)
    assert isinstance(result, ObjectsResult)
    print(f"Tally, as shipped: counted {result.count} nuclei in a micrograph, whose labels have 183")
    text = (
        f"It counted {result.count} nuclei, and has seen only generated scenes. The picture's labels have 183. "
        "It is of the 2018 Data Science Bowl (Caicedo et al., Broad Institute, CC0)."
    )
    return report.Section("Tally, as shipped", text, [report.Figure(name, {"objects": np.asarray(result.plot())})])


def _photographs() -> list["report.Section"]:
    """Splits scikit-learn's two sample photographs, where the backbone's weights can be had."""
    import numpy as np
    from sklearn.datasets import load_sample_image

    from objectwise.runner import trained
    from objectwise.runner.reporting import report

    model, config, _ = trained.load(affinity.APP, "affinity_photos")
    examples = [(name, {"image": load_sample_image(name)}) for name in ("flower.jpg", "china.jpg")]
    try:
        results = list(affinity.APP.task_for(config).results(model, examples, config))
    except UserError as error:
        print(f"No photographs were split. {error}", file=sys.stderr)
        return []
    print("Affinity, as shipped: split two photographs. Try yours: objectwise predict --input=PHOTOS --output=out")
    figures = [report.Figure(name, {"objects": np.asarray(result.plot())}) for name, result in results]
    credit = "Photographs by vultilion and danielbuechele on Flickr, CC BY 2.0, with the objects drawn over them."
    return [report.Section("Affinity, as shipped", credit, figures)]


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run_program(_parse, _run, arguments)


if __name__ == "__main__":
    main()
