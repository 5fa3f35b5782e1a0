"""A shipped model's card: the README.md beside its versions."""

import math
import re
from collections.abc import Mapping

from objectwise import exported

_COUNTS = ("examples", "labelled_examples", "examples_with_classes", "particles")


def write(
    name: str, summary: str, facts: Mapping[str, str], full: Mapping[str, float], subset: Mapping[str, float]
) -> None:
    """`full` and `subset` are outputs of `evaluate`. The tests check the second, which is of a few examples."""
    lines = [f"# {name}", "", summary, "", *(f"- **{fact}**: {text}" for fact, text in facts.items()), ""]
    lines += [f"| score | `evaluate` | its first {subset['examples']} examples |", "|---|---|---|"]
    lines += [f"| `{key}` | {full[key]:.4f} | {subset[key]:.4f} |" for key in full if key not in _COUNTS]
    (exported.path(name) / "README.md").write_text("\n".join([*lines, ""]), encoding="utf-8")


def read_scores(name: str) -> dict[str, dict[str, float]]:
    """Returns the scores that the card states, under `full` and `subset`."""
    rows = re.findall(r"^\| `(\w+)` \| (\S+) \| (\S+) \|$", _read(name), re.MULTILINE)
    if not rows:
        raise ValueError(f"The card of {name} states no scores.")
    return {column: {row[0]: float(row[index]) for row in rows} for index, column in ((1, "full"), (2, "subset"))}


def read_counts(name: str) -> dict[str, int]:
    """Returns how many test examples the card's scores are of, under `full` and `subset`."""
    full, subset = re.findall(r"first ([\d,]+) ", _read(name))[-2:]
    return {"full": int(full.replace(",", "")), "subset": int(subset)}


def read_data(name: str) -> str | None:
    """Returns the path, below a folder of real data, that the card's scores are of. Generated data has none."""
    found = re.search(r"examples of `--data=DATA/(\S+)`", _read(name))
    return found[1] if found else None


def _read(name: str) -> str:
    return (exported.path(name) / "README.md").read_text(encoding="utf-8")


def differences(stated: Mapping[str, float], found: Mapping[str, float], tolerance: float) -> dict[str, float]:
    """Returns the scores that are not as a card says, allowing for processors that round differently."""
    allowed = dict.fromkeys(stated, tolerance)
    if "idf1" in stated:
        # Through a whole video, rounding can tip one track of ten, which MOTA counts both as missed and as false.
        # Few boxes are lost, so their share swings freely.
        allowed = dict.fromkeys(stated, 0.1) | {"mota": 0.2, "confident_when_lost": 1.0}
    return {
        key: found[key]
        for key, score in stated.items()
        if not math.isclose(score, found[key], rel_tol=allowed[key], abs_tol=allowed[key])
    }


def without_backbone(name: str, source: str) -> str:
    """What the card of a model says whose backbone is not shipped."""
    return (
        f"`{source}` (Meta, Apache-2.0), which is downloaded at first use. "
        f"This folder holds no SavedModel: `objectwise export --model={name} --output=DIR` makes one."
    )
