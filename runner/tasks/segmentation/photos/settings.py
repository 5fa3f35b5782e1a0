"""The settings of models that group a pretrained network's features."""

import dataclasses
from typing import ClassVar

from objectwise.data.errors import unknown_name
from objectwise.data.reading import Reading
from objectwise.runner.config import setting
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
class FollowingConfig(PhotoConfig):
    """Adds what makes `predict` take a folder as a video's frames."""

    video: bool = setting(False, "Take a folder of images as one video's frames. `--video` sets it.")
    mask: str = setting("", "The path of the first frame's labels, to follow only those objects. `--mask` sets it.")

    inference_fields = (*PhotoConfig.inference_fields, "video", "mask")
    protocols = (*PhotoConfig.protocols, "video", "first_mask")
