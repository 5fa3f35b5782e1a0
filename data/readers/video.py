"""Reads video files, animations and folders of frames one frame at a time."""

import fractions
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item
from objectwise.data.readers import _ffmpeg, _layouts, folders, images
from objectwise.data.readers._label_search import LabelSearch
from objectwise.data.reading import DEFAULT, Reading

_KINDS = "a video file, a folder of frames, or a folder of those"


class Video(NamedTuple):
    """`frames` yields examples of one size, each with `image`, and `label` where there is one. See `Item`.

    Attributes:
        rate: returns the mean number of frames a second.
        path: the file, or the folder of frames.
        length: returns the number of frames without decoding them, or 0 if that is not known.
        times: the seconds from the first frame to each that has been read. It stays empty if the video has no clock.
        pixel_aspect: returns the width of a pixel over its height.
        frame_files: the name of each frame's file, from the same folder as `name`. A video in one file has none.
    """

    name: str
    stem: str
    frames: Callable[[], Iterator[Example]]
    rate: Callable[[], fractions.Fraction] = lambda: _ffmpeg.DEFAULT_RATE
    path: Path = Path()
    length: Callable[[], int] = lambda: 0
    times: Sequence[float] = ()
    pixel_aspect: Callable[[], float] = lambda: 1.0
    frame_files: Sequence[str] = ()


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sorting key that puts frame 2 before frame 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]


def holds_video_files(path: Path) -> bool:
    """Whether a path is a video file or has one. An animation counts unless it lies among still images."""
    if not path.is_dir():
        return images.count_frames(path) > 1 if folders.looks_like_image(path) else _ffmpeg.is_video(path)
    stills, others = folders.images_and_others(path)
    animated = bool(stills) and all(images.count_frames(path / name) > 1 for name in stills)
    return animated or any(_ffmpeg.is_video(path / name) for name in others)


def video_files(folder: Path, reading: Reading = DEFAULT) -> list[Video]:
    """Returns the video files below a folder, if any. Its images are what `sources.open_source` returns."""
    root = folders.image_root(folder)
    pictures, others = folders.images_and_others(root)
    names = [name for name in others if _ffmpeg.is_video(root / name)]
    # The results of a TIFF stack lie in a folder of its name, as a video's do.
    stacks = [name for name in pictures if images.count_frames(root / name, animations=False) > 1]
    stems = folders.distinct_stems([*names, *stacks])
    return [_from_file(root, name, stem, None, reading) for name, stem in zip(names, stems, strict=False)]


def open_videos(path: Path, labels: bool = True, reading: Reading = DEFAULT) -> list[Video]:
    """Returns each video file, animation and TIFF stack at a path, and each folder of still images as one video."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Give {_KINDS}.")
    if not path.is_dir():
        if not path.is_file() or (folders.looks_like_image(path) and not holds_video_files(path)):
            raise UserError(f"{path}: not a video. Give {_KINDS}.")
        search = LabelSearch(path.parent, [path.name], whole_folder=False) if labels else None
        return [_from_file(path.parent, path.name, path.stem, search, reading)]
    root = folders.image_root(path)
    pictures, beside, others = folders.contents(root)
    search = LabelSearch(root, pictures, are_frames=True).checked() if labels else None
    if not labels:
        folders.warn_of_labels(root, beside)
    names, by_folder = [name for name in others if _ffmpeg.is_video(root / name)], dict[str, list[str]]()
    if labels and (unused := [x for x in beside if any(_layouts.is_label_name(x, name) for name in names)]):
        raise UserError(f"{root / unused[0]}: a video file cannot have labels. Save the video as a folder of frames.")
    with_video_files = {str(PurePosixPath(name).parent) for name in names}
    for name in sorted(pictures, key=natural_order):
        if images.count_frames(root / name) > 1:
            names.append(name)
        else:
            by_folder.setdefault(str(PurePosixPath(name).parent), []).append(name)
    # One picture beside video files is their cover, not a video of one frame.
    covers = [by_folder.pop(folder)[0] for folder in with_video_files if len(by_folder.get(folder, ())) == 1]
    folders.warn_of_skipped(root, sorted({*others, *covers} - {*names}), "a video or a frame")
    # A folder has no suffix to drop, so it is given one. Frames that lie in the root take its name.
    named = [f"{(path.resolve().name or 'frames') if folder == '.' else folder}.frames" for folder in by_folder]
    stems = list(folders.distinct_stems([*names, *named]))
    videos = [_from_file(root, name, stem, search, reading) for name, stem in zip(names, stems, strict=False)]
    for (folder, frames), stem in zip(by_folder.items(), stems[len(names) :], strict=True):
        stills = functools.partial(_stills, root, frames, search, reading)
        name = stem if folder == "." else folder
        videos.append(Video(name, stem, stills, path=root / folder, length=frames.__len__, frame_files=frames))
    if not videos:
        raise UserError(
            f"{path}: holds no video and no frames (hidden files, labels and our own results do not count). "
            f"Give {_KINDS}."
        )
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
            clip = {"frames": np.stack([resizing.fit(frame["image"], colour) for frame in part])}
            if all("label" in frame for frame in part):
                clip["label"] = np.stack([frame["label"] for frame in part])
            yield Item(f"{video.name}, from frame {first}", f"{video.stem}/{first:06}", clip.copy)


def _stills(root: Path, names: list[str], labels: LabelSearch | None, reading: Reading) -> Iterator[Example]:
    size = None
    for index, frame in enumerate(folders.frames(root, names, labels, reading)):
        size = size or frame["image"].shape[:2]
        if frame["image"].shape[:2] != size:
            odd, first = (names[index], names[0]) if len(names) > 1 else (f"{names[0]}, page {index + 1}", "page 1")
            raise UserError(f"{root / odd}: is not the size of {first}. Give all frames of a video one size.")
        yield frame


def _from_file(root: Path, name: str, stem: str, labels: LabelSearch | None, reading: Reading) -> Video:
    path = root / name
    if folders.looks_like_image(path):
        return _from_animation(root, name, stem, labels, reading)
    file = _ffmpeg.VideoFile(path)

    def frames() -> Iterator[Example]:
        return (images.example_from_array(pixels, path, reading) for pixels in file.frames())

    return Video(name, stem, frames, file.rate, path, file.length, file.times, file.pixel_aspect)


def _from_animation(root: Path, name: str, stem: str, labels: LabelSearch | None, reading: Reading) -> Video:
    seconds = [shown or float(1 / _ffmpeg.DEFAULT_RATE) for shown in images.frame_seconds(root / name)]
    rate = fractions.Fraction(len(seconds) / sum(seconds)).limit_denominator(1001)
    frames, times = functools.partial(_stills, root, [name], labels, reading), [0.0, *itertools.accumulate(seconds)]
    return Video(name, stem, frames, lambda: rate, root / name, seconds.__len__, times[:-1])
