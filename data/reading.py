"""The settings that steer the readers of users' files."""

import dataclasses
import math
import re

from absl import logging

from objectwise.data.errors import UserError

_COLOURS = ("red", "green", "blue")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read what a file leaves open. `Config.reading` makes one from the fields of the same names.

    Attributes:
        channel: the one channel to read: a number from 1, or "red", "green" or "blue". "" and "all" choose none.
        pixel_size: a pixel's side in micrometres. 0 takes it from a TIFF file that states one.
        invert: swap dark and light.
        black_level, white_level: the values that become black and white in an image that is not of 8 bits. A
            `white_level` of 0 leaves both to the rule in `docs/your_data.md`.
        first_box_frame: the frame, from 1, of the first row of a file that has one box for each frame but fewer rows
            than its video has frames: "300", or "David=300,Diving=1" for several videos.
        box_classes: the classes to keep from a file of boxes, with commas between them, or "all". If it is empty,
            the file's format decides.
        expects_dark_ground: warn of images whose background is light.
        own_range: stretch an image of more than 8 bits over its own range, for a model that ignores brightness.
        published_coco: draw COCO's masks as DINOSAUR's protocol does: leave out crowds, and ignore every overlap.
    """

    channel: str = ""
    pixel_size: float = 0.0
    invert: bool = False
    black_level: float = 0.0
    white_level: float = 0.0
    first_box_frame: str = ""
    box_classes: str = ""
    expects_dark_ground: bool = False
    own_range: bool = False
    published_coco: bool = False
    _warned_of: set[str] = dataclasses.field(default_factory=set, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if (self.black_level or self.white_level) and (not self.white_level or self.white_level <= self.black_level):
            raise UserError(f"--config.white_level must be set, and above --config.black_level={self.black_level:g}.")
        if self.pixel_size < 0:
            raise UserError(f"--pixel_size={self.pixel_size:g}: give a pixel's side in micrometres, such as 0.65.")
        _ = self.channel_number, self._first_frames()

    @property
    def channel_number(self) -> int:
        """The chosen channel, from 1. It is 0 if none is chosen."""
        name = str(self.channel).strip().lower()
        if name in ("", "all", *_COLOURS):
            return _COLOURS.index(name) + 1 if name in _COLOURS else 0
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", name):
            raise UserError(f"--channel={self.channel}: channels count from 1. Give a number, red, green, blue or all.")
        return int(name)

    def first_frame_of(self, video_name: str) -> int | None:
        """Returns what `first_box_frame` says of a video, if anything."""
        frames = self._first_frames()
        return frames.get(video_name, frames.get(""))

    def with_levels(self, black: float, white: float) -> "Reading":
        """Returns these settings with a scale. What either has warned of, the other does not repeat."""
        scaled = dataclasses.replace(self, black_level=black, white_level=white or math.ulp(0))  # 0 would mean unset.
        object.__setattr__(scaled, "_warned_of", self._warned_of)
        return scaled

    def warn_once(self, kind: str, message: str) -> None:
        """Warns of only the first file of a kind, as a folder may hold thousands."""
        if kind not in self._warned_of:
            self._warned_of.add(kind)
            logging.warning("%s", message)

    def _first_frames(self) -> dict[str, int]:
        parts = [part.rpartition("=") for part in str(self.first_box_frame).split(",") if part]
        if not all(re.fullmatch(r"\s*0*[1-9]\d*\s*", frame) for _, _, frame in parts):
            raise UserError(
                f"--config.first_box_frame={self.first_box_frame}: give a frame that counts from 1, such as 300, or "
                "one for each video that needs it, such as David=300,Diving=1."
            )
        return {name.strip(): int(frame) for name, _, frame in parts}


DEFAULT = Reading()
