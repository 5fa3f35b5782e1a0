"""Reads video files and folders of frames one frame at a time, and writes video."""

import contextlib
import fractions
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import av
import numpy as np

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item
from objectwise.data.readers import folders, images

_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".wmv", ".flv", ".ogv"}
# FFmpeg's other containers include playlists, which open further files and URLs.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,ogg", "protocol_whitelist": "file"}
_KINDS = "a video file, a folder of frames, or a folder of those"
DEFAULT_RATE = fractions.Fraction(10)


class Video(NamedTuple):
    """`frames` yields examples of one size, each with `image`, and `label` where there is one. See `Item`."""

    name: str
    stem: str
    frames: Callable[[], Iterator[Example]]
    rate: Callable[[], fractions.Fraction] = lambda: DEFAULT_RATE
    path: Path = Path()  # The file, or the folder of frames.


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sorting key that puts frame 2 before frame 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]


def holds_video_files(path: Path) -> bool:
    return any(file.suffix.lower() in _SUFFIXES for file in (folders.files(path) if path.is_dir() else [path]))


def open_videos(path: Path, labels: bool = True) -> list[Video]:
    """Returns each video file at a path, and each folder of images there as the frames of one video."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Give {_KINDS}.")
    if not path.is_dir():
        if not path.is_file() or folders.looks_like_image(path):
            raise UserError(f"{path}: not a video. Give {_KINDS}.")
        return [_from_file(path, path.name, path.stem)]
    root = folders.image_root(path)
    by_folder: dict[str, list[str]] = {}
    for name in sorted(folders.image_names(root), key=natural_order):
        by_folder.setdefault(str(PurePosixPath(name).parent), []).append(name)
    names = [
        x.relative_to(root).as_posix() for x in folders.files(root) if x.suffix.lower() in _SUFFIXES and x.is_file()
    ]
    # A folder has no suffix to drop, so it is given one. Frames that lie in the root take its name.
    named = [f"{(path.resolve().name or 'frames') if folder == '.' else folder}.frames" for folder in by_folder]
    stems = list(folders.distinct_stems([*names, *named]))
    videos = [_from_file(root / name, name, stem) for name, stem in zip(names, stems, strict=False)]
    for (folder, frames), stem in zip(by_folder.items(), stems[len(names) :], strict=True):
        stills = functools.partial(_stills, root, frames, labels)
        videos.append(Video(stem if folder == "." else folder, stem, stills, path=root / folder))
    if not videos:
        raise UserError(f"{path}: holds no video and no frames (hidden files and masks/ do not count). Give {_KINDS}.")
    return videos


def clips(videos: list[Video], length: int, whole_only: bool) -> Iterator[Item]:
    """Cuts videos into clips: `frames` [T,H,W,C], and `label` [T,H,W] where every frame has one."""
    for video in videos:
        frames = video.frames()
        for first in itertools.count(0, length):
            part = list(itertools.islice(frames, length))
            if len(part) < (length if whole_only else 1):
                break
            colour = max(frame["image"].shape for frame in part)
            clip = {"frames": np.stack([images.fit(frame["image"], colour) for frame in part])}
            if all("label" in frame for frame in part):
                clip["label"] = np.stack([frame["label"] for frame in part])
            yield Item(f"{video.name}, from frame {first}", f"{video.stem}/{first:06}", clip.copy)


def _stills(root: Path, names: list[str], labels: bool) -> Iterator[Example]:
    size = None
    for item in folders.items(root, names, labels):
        frame = item.load()
        size = size or frame["image"].shape[:2]
        if frame["image"].shape[:2] != size:
            raise UserError(f"{root / item.name}: is not the size of {names[0]}. Give all frames of a video one size.")
        yield frame


def _from_file(path: Path, name: str, stem: str) -> Video:
    def rate() -> fractions.Fraction:
        with _opened(path) as (_, stream):
            return stream.average_rate or DEFAULT_RATE

    return Video(name, stem, functools.partial(_decoded, path), rate, path)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    try:
        if not path.stat().st_size:  # FFmpeg would seek to before its start.
            raise EOFError
        with path.open("rb") as file, av.open(file, "r", options=_CONTAINERS, metadata_errors="ignore") as container:
            if not container.streams.video:
                raise UserError(f"{path}: has no picture. Give {_KINDS}.")
            stream = container.streams.video[0]
            images.check_size((stream.width, stream.height), path)
            yield container, stream
    except (av.FFmpegError, EOFError) as error:
        raise UserError(
            f"{path}: not a video, or damaged or truncated. Copy it again, or convert it to MP4."
        ) from error


def _decoded(path: Path) -> Iterator[Example]:
    with _opened(path) as (container, stream):
        count, packets, last_time, size = 0, 0, 0.0, dict[str, Any]()
        for packet in container.demux(stream):
            packets += packet.size > 0
            if packet.is_corrupt:
                raise UserError(f"{path}: damaged or truncated after {count} frames. Copy it again.")
            for frame in packet.decode():
                size = size or {"width": frame.width, "height": frame.height}
                count, last_time = count + 1, frame.time or 0.0
                upright = np.rot90(frame.to_ndarray(format="rgb24", **size), round(frame.rotation / 90))
                yield {"image": np.ascontiguousarray(upright)}
        # An AVI file counts dropped frames too, so it takes both the count and the time to show a loss.
        rate = float(stream.average_rate or DEFAULT_RATE)
        promised = stream.frames / rate or (container.duration or 0) / av.time_base * (len(container.streams) == 1)
        if not count or (last_time + 2.5 / rate < promised and not 0 < stream.frames <= packets):
            raise UserError(f"{path}: truncated after {count} of about {promised * rate:.0f} frames. Copy it again.")


@contextlib.contextmanager
def writer(path: Path, rate: fractions.Fraction) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that appends an RGB frame to an H.264 file, which appears when the block ends."""
    with files.whole_file(path, durable=False) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", rate.limit_denominator(1001), options={"preset": "veryfast"})
        stream.pix_fmt, started = "yuv420p", False

        def append(pixels: np.ndarray) -> None:
            nonlocal started
            even = np.pad(pixels, [(0, len(pixels) % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")  # As H.264 needs.
            if not started:
                stream.height, stream.width, started = *even.shape[:2], True
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))

        yield append
        container.mux(stream.encode())
