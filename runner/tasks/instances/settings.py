"""The settings of a model that learns from labelled crops."""

import dataclasses
from typing import Self

from objectwise.runner.config import setting
from objectwise.runner.tasks.settings import MaskConfig


@dataclasses.dataclass(frozen=True)
class InstanceConfig(MaskConfig):
    """Adds how a user's pictures become examples."""

    start: str = setting("", "The model to start from, which also labels pictures. `--init_from` sets it.")
    crops: int = setting(
        0, "How many crops to cut from the pictures, in all. 0 is for generated scenes, which stay whole."
    )
    generated_share: float = setting(0.0, "Generated scenes to add for each such crop, so that less is forgotten.")

    ignores_brightness = True

    def starts_from(self) -> str:
        return self.start

    def started_from(self, model: str) -> Self:
        return self.replaced(start=model)
