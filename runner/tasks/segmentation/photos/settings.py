"""The settings of models that group a pretrained network's features."""

import dataclasses
from typing import Any, ClassVar

from objectwise.data.errors import unknown_name
from objectwise.runner.config import Config


@dataclasses.dataclass(frozen=True)
class PhotoConfig(Config):
    """Adds the arguments of a `PhotoModel`, and how it is scored. `docs/models/affinity.md` explains the fields."""

    num_slots: int = 7
    backbone: str = "facebook/dinov2-small"
    patches: int = 256
    feature_size: int = 0
    protocol: str = "whole"

    inference_fields = (*Config.inference_fields, "num_slots", "backbone", "protocol")
    protocols: ClassVar[tuple[str, ...]] = ("whole", "published")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.protocol not in self.protocols:
            raise unknown_name("--config.protocol", self.protocol, self.protocols)

    def model_arguments(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("num_slots", "backbone", "patches", "feature_size")}
        return own | self.fields_beyond(FollowingConfig)


@dataclasses.dataclass(frozen=True)
class FollowingConfig(PhotoConfig):
    """Adds what makes `predict` take a folder as a video's frames: `video`, or the path of the first frame's `mask`."""

    video: bool = False
    mask: str = ""

    inference_fields = (*PhotoConfig.inference_fields, "video", "mask")
    protocols = (*PhotoConfig.protocols, "video", "first_mask")
