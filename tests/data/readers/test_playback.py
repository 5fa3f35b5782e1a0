import errno
import fractions
import struct

import av
import numpy as np
import pytest
from helpers import save_image
from PIL import Image

from objectwise.data import video_writing
from objectwise.data.errors import UserError
from objectwise.data.readers import sources, video
from objectwise.data.reading import Reading
from objectwise.runner import errors

PICTURE = np.array([[0, 80], [160, 240]], np.uint8).repeat(24, 0).repeat(32, 1)[..., None].repeat(3, 2)
MILLISECOND = fractions.Fraction(1, 1000)


def write(path, codec="h264", times=range(0, 1200, 40), sound=0, aspect=1, container_format=None, noise=0, **options):
    rng = np.random.default_rng(0)
    with av.open(str(path), "w", format=container_format, options=options) as container:
        stream, audio = container.add_stream(codec, 25), sound and container.add_stream("aac", 8000)
        stream.height, stream.width, stream.pix_fmt = 48, 64, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.sample_aspect_ratio = fractions.Fraction(aspect)
        for time in times:
            frame = av.VideoFrame.from_ndarray(
                PICTURE ^ rng.integers(noise + 1, size=PICTURE.shape, dtype=np.uint8), format="rgb24"
            )
            frame.pts, frame.time_base = time // 40, 40 * MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((2, int(8000 * sound)), np.float32), "fltp", "stereo")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode()])
    return path


def frames_of(path, **settings):
    (found,) = video.open_videos(path, reading=Reading(**settings))
    return [frame["image"] for frame in found.frames()]


def overlay_of(path):
    """Returns the copy's size, its frames' times, and its seconds."""
    (found,) = video.open_videos(path)
    with video_writing.writer(copy := path.with_name("copy.mp4"), found.rate(), like=found) as append:
        for frame in found.frames():
            append(np.broadcast_to(frame["image"], (*frame["image"].shape[:2], 3)))
    with av.open(str(copy)) as container:
        frames = list(container.decode(video=0))
        return (frames[0].width, frames[0].height), [x.time for x in frames], container.duration / av.time_base


def set_matrix(path, a, b, c, d):
    content = bytearray(path.read_bytes())
    start = content.index(b"tkhd") + 44
    content[start : start + 20] = struct.pack(">5i", *(x << 16 for x in (a, b, 0, c, d)))
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), PICTURE[:, ::-1]),
        ((1, 0, 0, -1), PICTURE[::-1]),
        ((-1, 0, 0, -1), np.rot90(PICTURE, 2)),
        ((0, 1, -1, 0), np.rot90(PICTURE, -1)),
        ((0, -1, 1, 0), np.rot90(PICTURE)),
        ((0, 1, 1, 0), PICTURE.swapaxes(0, 1)),
        ((0, -1, -1, 0), np.rot90(PICTURE, 2).swapaxes(0, 1)),
    ],
)
def test_the_whole_display_matrix_is_applied(matrix, shown, tmp_path):
    set_matrix(path := write(tmp_path / "a.mp4", times=[0]), *matrix)
    assert abs(frames_of(path)[0] - shown.astype(int)).mean() < 3


def test_an_overlay_has_the_proportions_that_a_player_shows(tmp_path):
    path = write(tmp_path / "a.mp4", times=[0, 40], aspect=1.5)
    assert frames_of(path)[0].shape == PICTURE.shape
    assert overlay_of(path)[0] == (96, 48)
    set_matrix(path, 0, 1, -1, 0)
    assert overlay_of(path)[0] == (48, 96)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.gif", "a.png", "a.webp"])
def test_an_overlay_keeps_uneven_times(name, tmp_path):
    times = [0, 40, 80, 1000, 1040, 3000]
    if name in ("a.mkv", "a.mp4"):
        write(tmp_path / name, times=times)
    else:
        first, *rest = (Image.fromarray(np.roll(PICTURE, 4 * index, 1)) for index in range(6))
        first.save(tmp_path / name, save_all=True, append_images=rest, duration=[*np.diff(times).tolist(), 40])
    _, found, seconds = overlay_of(tmp_path / name)
    np.testing.assert_allclose(found, np.divide(times, 1000), atol=1e-3)
    assert seconds == pytest.approx(3.04, abs=0.02)


def test_whatever_decodes_is_a_video_and_the_rest_is_named(tmp_path, caplog):
    kinds = {
        "a.MTS": ("h264", "mpegts"),
        "b": ("h264", "mp4"),
        "c.264": ("h264", "h264"),
        "d.mjpeg": ("mjpeg", "mjpeg"),
    }
    for name, (codec, container_format) in (kinds | {"e.dat": ("ffv1", "nut")}).items():
        write(tmp_path / name, codec, container_format=container_format)
        assert video.holds_video_files(tmp_path / name)
    for name, content in {"list.m3u": "ffconcat version 1.0\nfile b\n", "art.nfo": "x\n" * 999, "a.txt": "1"}.items():
        (tmp_path / name).write_text(content)
    found = {one.name: (len(list(one.frames())), one.length()) for one in video.open_videos(tmp_path)}
    assert found == dict.fromkeys([*kinds, "e.dat"], (30, 30))
    assert "a video or a frame: art.nfo, list.m3u." in caplog.text
    np.testing.assert_allclose(overlay_of(tmp_path / "c.264")[1], np.arange(30) / 25, atol=1e-3)


@pytest.mark.parametrize("sound", [0.5, 1.2, 3])
@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.flv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_truncation_is_found_beside_a_sound_of_any_length(name, options, sound, tmp_path):
    path = write(tmp_path / name, sound=sound, noise=255, **options)
    assert len(frames_of(path)) == 30
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="truncated"):
        frames_of(path)


def test_a_title_in_another_encoding_and_inversion(tmp_path):
    path = write(tmp_path / "a.mkv", times=[0])
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert abs(frames_of(path, invert=True)[0] - (255 - PICTURE.astype(int))).mean() < 3


def test_a_disk_that_fills_in_mid_video_gets_the_short_message(tmp_path):
    resource = pytest.importorskip("resource")

    def fill():
        with video_writing.writer(tmp_path / "a.mp4", fractions.Fraction(10)) as append:
            for pixels in np.random.default_rng(0).integers(256, size=(90, 96, 96, 3), dtype=np.uint8):
                append(pixels)

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        with pytest.raises(OSError, match="File too large") as caught:
            fill()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caught.value.errno == errno.EFBIG
    assert "a disk that has room" in errors.lack_of_room(caught.value)
    assert not list(tmp_path.iterdir())


def test_hdr_video_is_read_in_the_colours_that_it_shows(tmp_path):
    colours = np.array([[210, 40, 30], [200, 205, 209], [60, 120, 70], [20, 20, 20]])
    linear = np.where(colours > 10, ((colours / 255 + 0.055) / 1.055) ** 2.4, colours / 255 / 12.92)
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])  # BT.2087.
    powered = (linear @ to_bt2020.T * 203 / 10_000) ** (2610 / 16384)  # White is 203 nits.
    signal = ((3424 / 4096 + 2413 / 128 * powered) / (1 + 2392 / 128 * powered)) ** (2523 / 32)  # BT.2100's PQ.
    luma = signal @ [0.2627, 0.6780, 0.0593]
    planes = 64 + 876 * luma, 512 + 896 * (signal[:, 2] - luma) / 1.8814, 512 + 896 * (signal[:, 0] - luma) / 1.4746
    frame = av.VideoFrame(64, 16, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(np.tile(values.round().astype("<u2").repeat(16), (16, 1)).tobytes())
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("h264", 25, options={"qp": "0"})
        stream.width, stream.height, stream.pix_fmt, codec = 64, 16, "yuv444p10le", stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace, codec.color_range = 16, 9, 9, 1
        container.mux([*stream.encode(frame), *stream.encode()])
    np.testing.assert_allclose(frames_of(tmp_path / "a.mp4")[0][8, 8::16], colours, atol=20)


@pytest.mark.parametrize(("second_start", "noise"), [(0, 0), (480, 0), (480, 255), (60_000, 0)])
def test_recordings_that_were_joined_play_through(second_start, noise, tmp_path):
    times = (range(start, start + 480, 40) for start in (0, second_start))
    parts = [write(tmp_path / "part.ts", times=some, noise=noise).read_bytes() for some in times]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    np.testing.assert_allclose(overlay_of(tmp_path / "a.ts")[1], np.arange(24) / 25, atol=1e-3)


@pytest.mark.parametrize("noise", [0, 255])
def test_a_stream_that_lost_packets_is_reported(noise, tmp_path):
    content = write(tmp_path / "a.ts", noise=noise).read_bytes()
    middle = len(content) // 188 // 2 * 188
    (tmp_path / "a.ts").write_bytes(content[:middle] + content[middle + 3 * 188 :])
    with pytest.raises(UserError, match="damaged"):
        frames_of(tmp_path / "a.ts")


@pytest.mark.parametrize(("size", "shown"), [((48, 64), (48, 64)), ((40, 20_480), (16, 8192))])
def test_an_overlay_of_any_size_plays_and_states_its_colours(size, shown, tmp_path):
    with video_writing.writer(tmp_path / "a.mp4", fractions.Fraction(10)) as append:
        append(np.full((*size, 3), (40, 200, 40), np.uint8))
    with av.open(str(tmp_path / "a.mp4")) as container:
        frame = next(container.decode(video=0))
    assert (frame.height, frame.width, frame.colorspace, frame.color_primaries) == (*shown, 1, 1)
    as_a_player_does = frame.to_ndarray(format="rgb24", src_colorspace="ITU709")
    np.testing.assert_allclose(as_a_player_does[8, 8], (40, 200, 40), atol=4)
    np.testing.assert_allclose(frames_of(tmp_path / "a.mp4")[0][8, 8], (40, 200, 40), atol=4)


def test_a_video_and_its_cover_are_both_found(tmp_path, caplog):
    write(tmp_path / "clip.mp4", times=[0, 40])
    Image.fromarray(PICTURE).save(tmp_path / "cover.jpg")
    assert [one.name for one in video.video_files(tmp_path)] == ["clip.mp4"]
    assert [item.name for item in sources.open_source(tmp_path, with_videos=True)()] == ["cover.jpg"]
    assert not caplog.text
    assert sources.open_source(tmp_path).skipped == ["clip.mp4"]
    assert [one.name for one in video.open_videos(tmp_path)] == ["clip.mp4"]
    assert "a video or a frame: cover.jpg" in caplog.text


@pytest.mark.parametrize("label", ["masks/clip/0.png", "clip_masks.tif"])
def test_labels_of_a_video_file_are_refused(label, tmp_path):
    write(tmp_path / "clip.mp4", times=[0, 40])
    save_image(tmp_path / label, PICTURE[..., 0])
    with pytest.raises(UserError, match=rf"{label}.* frames"):
        video.open_videos(tmp_path)
