"""Scores the shipped models on the examples that their cards name, and fails if one differs from its card."""

import json

from absl import app

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.exported import cards

from . import measure, real_data


def evaluate(name: str, examples: int) -> dict[str, float]:
    owner = next(app.name for app in all_apps().values() if name in (f"{app.name}_{preset}" for preset in app.presets))
    files, settings = real_data.scored_on(name)
    data = [f"--data={files}"] if files else measure.digit_flags()
    flags = (f"--model={name}", f"--examples={examples}", *data, *settings)
    return json.loads(measure.objectwise(owner, "evaluate", *flags).stdout)


def main(argv: list[str]) -> None:
    measure.print_heading("model", "score", "card", "now")
    different = set()
    for name in argv[1:] or exported.names():
        found = evaluate(name, cards.read_counts(name)["full"])
        stated = cards.read_scores(name)["full"]
        for key, score in stated.items():
            measure.print_row(name, key, f"{score:.4f}", f"{found[key]:.4f}")
        if cards.differences(stated, found, 2e-3):
            different.add(name)
    if different:
        raise SystemExit(f"These differ from their cards: {', '.join(sorted(different))}.")


if __name__ == "__main__":
    app.run(main)
