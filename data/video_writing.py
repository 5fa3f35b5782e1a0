"""Writes overlays as H.264, so that every player shows them alike."""

import contextlib
import fractions
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from objectwise.data import files
from objectwise.data.readers.video import Video

_TICK = fractions.Fraction(1, 90_000)  # Seconds. The usual frame rates divide it.
_BT709 = 1
_LONGEST_SIDE, _MOST_PIXELS = 8192, 8192 * 4320  # Within H.264's highest level.


@contextlib.contextmanager
def writer(path: Path, rate: fractions.Fraction, like: Video | None = None) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that appends an RGB frame to an H.264 file, which appears when the block ends.

    With `like`, the video that the frames are drawn on, each is shown at its time and in its proportions.
    """
    times, aspect = (like.times, like.pixel_aspect()) if like else ((), 1.0)
    rate, count, now = rate.limit_denominator(1001), 0, 0.0
    # FFmpeg opens the file itself: through a Python file, a full disk would lose its error number.
    with files.whole_file(path, durable=False) as file, av.open(f"file:{file.name}", "w", format="mp4") as container:
        # Reordered frames would blur where a video of uneven times ends.
        stream = container.add_stream("h264", rate, options={"preset": "veryfast", "bf": "0"})
        stream.pix_fmt, codec = "yuv420p", stream.codec_context
        codec.time_base, codec.color_range = _TICK, ColorRange.MPEG
        # Without tags, players guess the colours from the size.
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709

        def write(frame: av.VideoFrame | None, usual_gap: float) -> None:
            for packet in stream.encode(frame):
                packet.duration = round(usual_gap / _TICK)  # It counts only for the last frame.
                container.mux(packet)

        def append(pixels: np.ndarray) -> None:
            nonlocal count, now
            frame = av.VideoFrame.from_ndarray(_playable(pixels, aspect), format="rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG)
            if not count:
                stream.height, stream.width = frame.height, frame.width
            now = times[count] if count < len(times) else now + bool(count) / rate
            frame.pts, frame.time_base, count = round(now / _TICK), _TICK, count + 1
            write(frame, float(1 / rate))

        yield append
        write(None, float(np.median(np.diff(times))) if len(times) > 1 else float(1 / rate))


def _playable(pixels: np.ndarray, aspect: float) -> np.ndarray:
    """Not every player heeds a pixel's shape, and H.264 needs even sides of a limited length."""
    width, height = pixels.shape[1] * max(aspect, 1), len(pixels) / min(aspect, 1)
    scale = min(1, _LONGEST_SIDE / max(width, height), math.sqrt(_MOST_PIXELS / (width * height)))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if size != (pixels.shape[1], len(pixels)):
        pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
    return np.pad(pixels, [(0, len(pixels) % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
