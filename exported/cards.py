"""A shipped model's card: the README.md beside its versions."""

import re
from collections.abc import Mapping

from objectwise import exported

SUBSET = 100  # How many test examples the quick check scores.


def write(
    name: str, summary: str, facts: Mapping[str, str], full: Mapping[str, float], subset: Mapping[str, float]
) -> None:
    lines = [f"# {name}", "", summary, "", *(f"- **{fact}**: {text}" for fact, text in facts.items()), ""]
    lines += [f"| score | `evaluate` | its first {SUBSET} examples |", "|---|---|---|"]
    lines += [f"| `{key}` | {full[key]:.4f} | {subset[key]:.4f} |" for key in full]
    (exported.path(name) / "README.md").write_text("\n".join([*lines, ""]), encoding="utf-8")


def read_scores(name: str) -> dict[str, dict[str, float]]:
    """Returns the scores that the card states, under `full` and `subset`."""
    card = (exported.path(name) / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (\S+) \| (\S+) \|$", card, re.MULTILINE)
    if not rows:
        raise ValueError(f"The card of {name} states no scores.")
    return {column: {row[0]: float(row[index]) for row in rows} for index, column in ((1, "full"), (2, "subset"))}
