"""`objectwise demo`: trains RC, and shows it and the shipped Slot Attention splitting scenes."""

import argparse
import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path

from objectwise.apps import rc, slot_attention
from objectwise.runner import cli, commands
from objectwise.runner.startup import start_tensorflow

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
    from objectwise.data.generators import generated
    from objectwise.runner import trained
    from objectwise.runner.reporting import output_folder, report
    from objectwise.runner.tasks.segmentation.task import assess
    from objectwise.runner.training import train

    output_folder.claim(flags.output, ("report.html",))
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
    report.write(flags.output / "report.html", "Objectwise demo", sections)
    print(f"Report: {(flags.output / 'report.html').resolve()}")


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run_program(_parse, _run, arguments)


if __name__ == "__main__":
    main()
