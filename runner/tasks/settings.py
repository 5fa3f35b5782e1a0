"""The settings that the tasks on images and video share."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from objectwise.data.errors import UserError, unknown_name
from objectwise.runner.config import Config, Stage, setting

if TYPE_CHECKING:
    from objectwise.data.example import Example
    from objectwise.runner.reporting.found_object import FoundObject


@dataclasses.dataclass(frozen=True)
class ImageConfig(Config):
    """Adds the size that images are resized to."""

    image_height: int = setting(0, "The height that images are resized to. 0 takes it from the data.")
    image_width: int = setting(0, "The width that images are resized to. 0 takes it from the data.")
    channels: int = setting(0, "1 for grey, or 3 for colour. 0 takes it from the data.")
    max_pixels: int = setting(64 * 96, "The most pixels in a size that is taken from the data.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels not in (0, 1, 3):
            raise UserError(f"--config.channels must be 1 (grey) or 3 (colour), not {self.channels}.")
        if not self.max_pixels:
            raise UserError("--config.max_pixels must be more than 0.")


@dataclasses.dataclass(frozen=True)
class MaskConfig(Config):
    """Adds which of the objects that a model outlines are kept, and the further formats that they are written in."""

    min_area: int = setting(0, "Drop objects of fewer pixels than this, counted in your own picture.")
    max_area: int = setting(0, "Drop objects of more pixels than this, counted in your own picture. 0 is no limit.")
    drop_edge: bool = setting(False, "Drop objects that touch the picture's edge.")
    export: str = setting("", "Further formats for `predict` to write, with commas between them. `--export` sets it.")

    inference_fields = (*Config.inference_fields, "min_area", "max_area", "drop_edge", "export")
    export_formats: ClassVar[tuple[str, ...]] = ("imagej", "cutouts", "polygons", "yolo")

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.max_area < self.min_area:
            raise UserError(
                f"--config.max_area={self.max_area} is below min_area={self.min_area}. Raise it, or give 0."
            )
        for name in self.exports():
            if name not in self.export_formats:
                raise unknown_name("--export format", name, self.export_formats)

    def exports(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.export.split(","))))

    def keeps(self, found: "FoundObject") -> bool:
        fits = self.min_area <= found.area <= (self.max_area or found.area)
        return fits and not (self.drop_edge and found.touches_edge)


@dataclasses.dataclass(frozen=True)
class TracksConfig(Config):
    """Adds a line whose crossings are counted."""

    line: str = setting("", "The ends of a line, as X,Y,X,Y, whose crossings `predict` counts. `--line` sets it.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.line_ends()

    def line_ends(self) -> tuple[float, ...]:
        with contextlib.suppress(ValueError):
            ends = tuple(map(float, self.line.split(","))) if self.line else ()
            if not ends or (len(ends) == 4 and ends[:2] != ends[2:] and all(abs(x) < 1e7 for x in ends)):
                return ends
        raise UserError(f"--line={self.line}: give two different points in pixels, as X,Y,X,Y.")


@dataclasses.dataclass(frozen=True)
class SegmentationConfig(MaskConfig, ImageConfig):
    """The settings of a model that splits images at a size of its own."""


@dataclasses.dataclass(frozen=True)
class VideoConfig(ImageConfig):
    """Adds the lengths of the clips that video is cut into, to train on and to score."""

    train_frames: int = setting(4, "The length of a clip in training.")
    test_frames: int = setting(10, "The length of a clip in `evaluate`.")

    inference_fields = (*ImageConfig.inference_fields, "test_frames")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("train_frames", "test_frames"):
            if not getattr(self, name):
                raise UserError(f"--config.{name} must be more than 0.")


@dataclasses.dataclass(frozen=True)
class Curriculum(Config):
    """Lets the clips grow during training."""

    train_frames: int = setting(12, "The length of a clip in training, once the curriculum is over.")
    first_frames: int = setting(0, "The length that clips start with, in a curriculum. 0 turns that off.")
    more_frames: int = setting(1, "The frames that clips gain in each stage of the curriculum.")
    stage_steps: int = setting(1000, "The steps in each stage of the curriculum.")

    def stages(self) -> tuple[Stage, ...]:
        def cut(length: int) -> "Callable[[Example], Example]":
            return lambda batch: {key: array[:, :length] for key, array in batch.items()}

        lengths = range(self.first_frames or self.train_frames, self.train_frames, max(self.more_frames, 1))
        shorter = (
            Stage(n * self.stage_steps, self.dataset, self.train_split, cut(x)) for n, x in enumerate(lengths, 1)
        )
        return (*shorter, *super().stages())
