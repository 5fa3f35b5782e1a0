"""The settings of a model that learns from labelled crops."""

import dataclasses
from typing import Self

from objectwise.data.errors import UserError
from objectwise.runner.config import Config, setting
from objectwise.runner.tasks.discovery.settings import DiscoveryConfig


@dataclasses.dataclass(frozen=True)
class InstanceConfig(DiscoveryConfig):
    """Adds how a user's pictures become examples."""

    start: str = setting("", "The model to start from, which also labels pictures. `--init_from` sets it.")
    crops: int = setting(
        0, "How many crops to cut from the pictures, in all. 0 is for generated scenes, which stay whole."
    )
    generated_share: float = setting(0.0, "Generated scenes to add for each such crop, so that less is forgotten.")
    caution: float = setting(
        4.0, "Without labels, the learning rate is divided by this, and `generated_share` multiplied."
    )
    self_taught: bool = setting(False, "Whether the pictures have no labels. Training fills it in.")

    ignores_brightness = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.caution:
            raise UserError("--config.caution must be more than 0.")

    def for_group(self, loss_name: str) -> Config:
        return self.replaced(learning_rate=self.learning_rate / self.caution) if self.self_taught else self

    def generated_scenes(self) -> int:
        return round(self.crops * self.generated_share * (self.caution if self.self_taught else 1))

    def starts_from(self) -> str:
        return self.start

    def started_from(self, model: str) -> Self:
        return self.replaced(start=model)
