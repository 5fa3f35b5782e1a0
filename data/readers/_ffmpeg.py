"""Decodes a video file as a player shows it: upright, and with the time of each frame."""

import contextlib
import fractions
import functools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import av
import av.filter
import av.format
import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.readers import images

DEFAULT_RATE = fractions.Fraction(10)
# A file with one of these suffixes is reported if it cannot be read. Any other counts only if FFmpeg decodes it.
_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".ogv"}
# Playlists open further files and URLs, and FFmpeg would draw any text file as a video of a terminal.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sap", "sdp", "vobsub", "webm_dash_manifest", "lavfi"}
_TEXT = {"tty", "bin", "xbin", "adf", "idf"}
_STILLS = {name for name in av.formats_available if name.endswith("_pipe") or name in ("image2", "ico")} - {"jpeg_pipe"}
_OPTIONS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _PLAYLISTS - _TEXT - _STILLS)),
    "protocol_whitelist": "file",
}
# Until PyAV 19, a title in another encoding than UTF-8 stops a file from opening.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_STATE_THEIR_LENGTH = {"mov", "avi", "matroska", "flv", "asf", "mxf"}  # Of the others, FFmpeg estimates it.
_ATTACHED_PICTURE = 0x400
_LONGEST_GAP = 10  # Seconds. FFmpeg's own command takes a longer one in a stream for a new start.
_HDR_TRANSFERS = (16, 18)  # PQ and HLG.
# This intent keeps the colours of what is no brighter than paper, which is where objects are told apart.
_TO_SRGB = "out_transfer=iec61966-2-1:out_primaries=bt709:intent=relative_colorimetric"
_TONE_MAPPING = threading.Lock()  # Videos share the graphs.


def is_video(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() in _SUFFIXES or VideoFile(path).decodes())


def _fraction(ratio: Any) -> fractions.Fraction:
    return fractions.Fraction(ratio.numerator, ratio.denominator) if ratio else fractions.Fraction(0)


def _rate(stream: av.VideoStream) -> fractions.Fraction:
    return _fraction(stream.average_rate) or _fraction(stream.guessed_rate) or DEFAULT_RATE


def _mirrored_and_turned(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Returns whether the display matrix swaps the axes, and then the steps along the rows and the columns."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    down, across = (b, c) if (swaps := abs(b) > abs(a)) else (d, a)
    return swaps, -1 if down < 0 else 1, -1 if across < 0 else 1


class VideoFile:
    """`times` has the seconds from the first frame to each that `frames` has yielded so far."""

    def __init__(self, path: Path) -> None:
        self.path, self.times = path, list[float]()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            # The prefix keeps a name such as `http:a.mp4` from being taken for a URL.
            with av.open(f"file:{self.path}", "r", container_options=_OPTIONS, **_ANY_TITLE) as container:
                moving = [x for x in container.streams.video if not _is_cover(x) and x.codec_context]
                if not moving:
                    raise UserError(f"{self.path}: has no moving picture that can be decoded. Convert it to MP4.")
                images.check_size((moving[0].width, moving[0].height), self.path)
                yield container, moving[0]
        except (MemoryError, PermissionError):
            raise
        except av.FFmpegError as error:
            raise UserError(
                f"{self.path}: not a video, or damaged or truncated. Copy it again, or convert it to MP4."
            ) from error

    def decodes(self) -> bool:
        with contextlib.suppress(UserError, OSError), self._opened() as (container, stream):
            return next(container.decode(stream), None) is not None
        return False

    def rate(self) -> fractions.Fraction:
        with self._opened() as (_, stream):
            return _rate(stream)

    def length(self) -> int:
        """Counts the frames without decoding them."""
        with self._opened() as (container, stream):
            return sum(packet.size > 0 and not packet.is_discard for packet in container.demux(stream))

    def pixel_aspect(self) -> float:
        with self._opened() as (container, stream):
            aspect, first = float(_fraction(stream.sample_aspect_ratio) or 1), next(container.decode(stream), None)
            return 1 / aspect if first and _mirrored_and_turned(first)[0] else aspect

    def frames(self) -> Iterator[np.ndarray]:
        """Yields RGB frames of one size, and raises `UserError` after the last if the file promised more."""
        with self._opened() as (container, stream):
            count, packets, size = 0, 0, dict[str, Any]()
            may_be_joined = bool(container.format.flags & cast(int, av.format.Flags.ts_discont.value))
            clock, joins = _Clock(1 / float(_rate(stream))), _Joins(may_be_joined)
            ends = dict.fromkeys(range(len(container.streams)), 0.0)
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    end = (packet.pts + (packet.duration or 0)) * float(_fraction(packet.time_base))
                    ends[packet.stream.index] = max(ends.get(packet.stream.index, 0.0), end)
                if packet.stream.index != stream.index:
                    continue
                packets += packet.size > 0
                if joins.is_damage(packet):
                    raise self._damaged(count)
                for frame in stream.decode(packet):
                    if joins.seen and frame.is_corrupt:
                        raise self._damaged(count)
                    if not size:
                        size, (swaps, down, across) = (
                            {"width": frame.width, "height": frame.height},
                            _mirrored_and_turned(frame),
                        )
                    count, time = count + 1, clock.tick(frame.time, may_start_anew=may_be_joined and frame.key_frame)
                    self.times += [time] * (count > len(self.times))
                    pixels = _in_srgb(frame).to_ndarray(format="rgb24", **size)
                    yield np.ascontiguousarray((pixels.swapaxes(0, 1) if swaps else pixels)[::down, ::across])
            promised, reached = _promised_and_reached(container, stream, ends)
            if not count or (reached + 1.5 * clock.step < promised and not 0 < stream.frames <= packets):
                raise UserError(
                    f"{self.path}: truncated after {count} of about {promised / clock.step:.0f} frames. Copy it again."
                )

    def _damaged(self, count: int) -> UserError:
        return UserError(f"{self.path}: damaged or truncated after {count} frames. Copy it again.")


def _in_srgb(frame: av.VideoFrame) -> av.VideoFrame:
    if frame.color_trc not in _HDR_TRANSFERS:
        return frame
    with _TONE_MAPPING:
        graph = _tone_mapper(frame.width, frame.height, frame.format.name)
        graph.vpush(frame)
        return graph.vpull()


@functools.lru_cache(maxsize=2)  # FFmpeg takes seconds to fill its table of colours.
def _tone_mapper(width: int, height: int, pixel_format: str) -> av.filter.Graph:
    graph = av.filter.Graph()
    source = graph.add("buffer", video_size=f"{width}x{height}", pix_fmt=pixel_format, time_base="1/1")
    graph.link_nodes(source, graph.add("scale", _TO_SRGB), graph.add("format", "rgb24"), graph.add("buffersink"))
    graph.configure()
    return graph


class _Joins:
    """Tells damage from the place where one recording of an MPEG stream was appended to another.

    FFmpeg may mark a packet as corrupt at both. At a join, a key frame follows at once, and all frames decode.
    """

    def __init__(self, possible: bool) -> None:
        self.seen, self._possible = False, possible
        self._since_mark: int | None = None

    def is_damage(self, packet: av.Packet) -> bool:
        if self._since_mark is not None:
            self._since_mark += 1
            if packet.is_keyframe:
                self._since_mark = None
            elif self._since_mark == 2 or not packet.size:  # The parser gives out the mark one packet early.
                return True
        if packet.is_corrupt and self._possible:
            self.seen, self._since_mark = True, 0
        return packet.is_corrupt and not self._possible


def _is_cover(stream: av.VideoStream) -> bool:
    return bool(getattr(stream.disposition, "value", stream.disposition) & _ATTACHED_PICTURE)


def _promised_and_reached(
    container: av.container.InputContainer, stream: av.VideoStream, ends: dict[int, float]
) -> tuple[float, float]:
    """Returns the seconds that the header states, or 0, and those at which the packets that it speaks of ended."""
    kind = container.format.name.partition(",")[0]
    if kind not in _STATE_THEIR_LENGTH:
        return 0.0, 0.0
    if kind == "avi":  # It counts dropped frames too, and FFmpeg shortens its duration to suit the file's size.
        return float(stream.frames / _rate(stream)), ends[stream.index]
    if kind == "mov":
        return float((stream.duration or 0) * _fraction(stream.time_base)), ends[stream.index]
    # The sound may go on after the picture, and its encoder's padding counts in the duration.
    return (container.duration or 0) / av.time_base, max(ends.values()) + 0.2 * (len(ends) > 1)


class _Clock:
    """Makes times that rise from 0, of stamps that may be missing, out of order, or started anew."""

    def __init__(self, step: float) -> None:
        self.step, self.now, self.origin = step, -step, 0.0

    def tick(self, stamp: float | None, may_start_anew: bool) -> float:
        if stamp is not None:
            gap = stamp - self.origin - self.now
            if self.now < 0 or gap < -1 or (may_start_anew and not self.step / 2 < gap < _LONGEST_GAP):
                self.origin = stamp - (self.now + self.step)
        self.now = self.now + self.step if stamp is None else max(stamp - self.origin, self.now + min(self.step, 1e-3))
        return self.now
