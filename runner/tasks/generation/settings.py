"""The settings of learning concepts."""

import dataclasses

from objectwise.runner.config import setting
from objectwise.runner.tasks.settings import ImageConfig


@dataclasses.dataclass(frozen=True)
class ConceptConfig(ImageConfig):
    """Adds what training notes of the names. The first is the model's."""

    num_names: int = 1
    names: str = setting("", "The names, with commas between them. `train` takes them from the data.")
    seen_pairs: str = setting("", "The pairs of names that some training picture has. `train` fills it in.")
