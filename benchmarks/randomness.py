"""Figure 4.5 of Kosiorek's thesis: MOHART's relations, as the discs change colour more often: `randomness DIR`."""

import json

from absl import app, flags

from objectwise.data.generators import forces

from . import measure

_RELATIONS = flags.DEFINE_list("relations", "none,mlp,max_pooling,attention", "How the trackers are joined.")
_PER_CENTS = flags.DEFINE_list("randomness", [*map(str, forces.RANDOMNESS), "100"], "Chances of a new colour, in %.")


def main(argv: list[str]) -> None:
    if len(argv) != 2:
        raise app.UsageError(__doc__)
    measure.print_heading("randomness", *_RELATIONS.value)
    for share in _PER_CENTS.value:
        ending, row = "" if share == "100" else f"_{share}", []
        splits = [f"--config.{role}_split={role}{ending}" for role in ("train", "validation", "test")]
        for kind in _RELATIONS.value:
            run = f"{argv[1]}/{kind}_{share}"
            measure.objectwise(
                "mohart", "train", "--preset=forces", f"--run_dir={run}", f"--config.relations={kind}", *splits
            )
            row.append(f"{json.loads(measure.objectwise('mohart', 'evaluate', f'--model={run}').stdout)['iou']:.3f}")
        measure.print_row(f"{share}%", *row)


if __name__ == "__main__":
    app.run(main)
