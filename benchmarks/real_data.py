"""The shipped models that are trained on real video, and the terms that this brings with it."""

import os
from pathlib import Path
from typing import NamedTuple

_PETS = "PETS09-S2L1 (University of Reading, for research with credit; boxes by Milan et al., CC BY-NC-SA 3.0)"
_STREETS = (
    f"{_PETS}, TUD-Stadtmitte (TU Darmstadt and MOTChallenge, CC BY-NC-SA 3.0) and Crossing (Wu, Lim and Yang, "
    "no terms stated), with generated clips"
)
LICENCE = """\
This model was trained on data that may be used only non-commercially: {sources}.

It is therefore not under Objectwise's Apache-2.0 licence, and is not in the wheel. It is licensed under
Creative Commons Attribution-NonCommercial-ShareAlike 3.0 (https://creativecommons.org/licenses/by-nc-sa/3.0/),
for research. Credit the data's makers when you use it.
"""


class RealData(NamedTuple):
    """`trained` and `scored` are paths below the folder of real data."""

    trained: str
    scored: str
    sources: str


MODELS = {
    "hart_pedestrians": RealData("tracking", "tracking/PETS09-S2L1", _STREETS),
    "mohart_pedestrians": RealData("tracking", "tracking/PETS09-S2L1", _STREETS),
    "sqair_pedestrians": RealData("tracking/PETS09-S2L1", "tracking/PETS09-S2L1", _PETS),
}
SCORED_ON_PHOTOGRAPHS = ("affinity_photos", "affinity_fast", "affinity_labelled")


def folder() -> Path:
    if "OBJECTWISE_TEST_DATA" not in os.environ:
        raise SystemExit("Set OBJECTWISE_TEST_DATA to a folder with tracking/, as docs/adding_a_model.md describes.")
    return Path(os.environ["OBJECTWISE_TEST_DATA"])


def scored_on(name: str) -> tuple[Path | None, list[str]]:
    """Returns the files of a shipped model's score, or None for its test split, and the flags that go with them."""
    if name in SCORED_ON_PHOTOGRAPHS:
        return folder() / "coco/val2017", ["--config.protocol=published"]
    return folder() / MODELS[name].scored if name in MODELS else None, []
