"""The settings of models that group a pretrained network's features."""

import dataclasses
from typing import ClassVar, Self

from objectwise.data.errors import UserError, unknown_name
from objectwise.data.reading import Reading
from objectwise.runner.config import Config, setting
from objectwise.runner.tasks.discovery.settings import DiscoveryConfig
from objectwise.runner.tasks.settings import MaskConfig


@dataclasses.dataclass(frozen=True)
class PhotoConfig(MaskConfig):
    """Adds how a `PhotoModel` is scored."""

    protocol: str = setting(
        "whole",
        "What `evaluate` scores: `whole` images, or the `published` central squares. A model that follows objects "
        "also has `video`, and `first_mask`, which starts from the first frame's labels.",
    )

    # The task also reads these settings of the model.
    backbone: ClassVar[str]
    patches: ClassVar[int]

    inference_fields = (*MaskConfig.inference_fields, "num_slots", "backbone", "protocol")
    protocols: ClassVar[tuple[str, ...]] = ("whole", "published")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.protocol not in self.protocols:
            raise unknown_name("--config.protocol", self.protocol, self.protocols)

    @property
    def reading(self) -> Reading:
        return dataclasses.replace(super().reading, published_coco=self.protocol == "published")


@dataclasses.dataclass(frozen=True)
class FollowingConfig(PhotoConfig, DiscoveryConfig):
    """Adds a first mask to follow."""

    mask: str = setting("", "The path of the first frame's labels, to follow only those objects. `--mask` sets it.")

    inference_fields = tuple(dict.fromkeys((*PhotoConfig.inference_fields, *DiscoveryConfig.inference_fields, "mask")))
    protocols = (*PhotoConfig.protocols, "video", "first_mask")


@dataclasses.dataclass(frozen=True)
class VotingConfig(FollowingConfig):
    """Adds how pictures become the scenes that votes learn from."""

    start: str = setting("", "The model to start from, which also labels pictures. `--init_from` sets it.")
    scenes: int = setting(0, "How many scenes to put together from the pictures. With 0, they are taken as they are.")
    own_objects: bool = setting(True, "Teach the pictures' own objects, and not only those that are pasted in.")
    taught_score: float = setting(0.52, "Without labels, the least score of a voted object that is taught.")
    learns_groups: bool = setting(True, "Also learn how the pictures' objects differ from their backdrop.")

    vote_width: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scenes and not self.vote_width:
            raise UserError("--config.scenes: a model with a vote_width of 0 learns nothing from scenes. Give 0 too.")

    def starts_from(self) -> str:
        return self.start

    def started_from(self, model: str) -> Self:
        return self.replaced(start=model)

    def can_start_from(self, other: Config) -> bool:
        return isinstance(other, VotingConfig) and (other.vote_width, other.backbone) == (
            self.vote_width,
            self.backbone,
        )
