import fractions
import json

import av
import numpy as np
import pytest
from helpers import assert_refused, run, save_image, scenes
from PIL import Image

from objectwise.apps import iodine
from objectwise.data import video_writing
from objectwise.data.errors import UserError
from objectwise.data.readers import video
from objectwise.runner.tasks.segmentation.video import task


def grey(level, shape=(24, 32, 3)):
    return np.full(shape, level, np.uint8)


def write_video(path, count=30, codec="h264"):
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        stream.height, stream.width, stream.pix_fmt = 48, 64, "yuv420p"
        for pixels in np.random.default_rng(0).integers(256, size=(count, 48, 64, 3), dtype=np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def test_written_video_reads_back_in_order(tmp_path):
    with video_writing.writer(tmp_path / "a.mp4", fractions.Fraction(10)) as append:
        for level in range(0, 240, 20):
            append(grey(level, (23, 31, 3)))
    (found,) = video.open_videos(tmp_path / "a.mp4")
    np.testing.assert_allclose([frame["image"].mean() for frame in found.frames()], range(0, 240, 20), atol=3)
    assert found.rate() == 10


def test_folders_of_frames_are_videos_in_natural_order(tmp_path):
    for number in (10, 2, 1):
        save_image(tmp_path / f"images/b/frame{number}.png", grey(number))
        save_image(tmp_path / f"masks/b/frame{number}.png", grey(number, (24, 32)))
    write_video(tmp_path / "images/b.mp4", count=4)
    videos = video.open_videos(tmp_path)
    assert len({one.stem for one in videos}) == 2
    clips = [item.load() for item in video.clips(videos, 3, whole_only=False)]
    assert [len(clip["frames"]) for clip in clips] == [3, 1, 3]
    assert clips[2]["frames"][:, 0, 0, 0].tolist() == clips[2]["label"][:, 0, 0].tolist() == [1, 2, 10]
    assert len(list(video.clips(videos, 3, whole_only=True))) == 2


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "h264"), ("a.avi", "mpeg4"), ("a.mkv", "h264")])
def test_a_truncated_video_is_reported(name, codec, tmp_path):
    path = write_video(tmp_path / name, codec=codec)
    assert len(list(video.open_videos(path)[0].frames())) == 30
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match="truncated"):
        list(video.open_videos(path)[0].frames())


def test_what_is_no_video_is_refused(tmp_path):
    write_video(tmp_path / "real.mp4")
    for content in ("", "text", "ffconcat version 1.0\nfile real.mp4\n"):
        (tmp_path / "a.mp4").write_text(content)
        with pytest.raises(UserError, match="not a video"):
            list(video.open_videos(tmp_path / "a.mp4")[0].frames())
    save_image(tmp_path / "frames/1.png", grey(0))
    with pytest.raises(UserError, match="not a video"):
        video.open_videos(save_image(tmp_path / "frames/2.png", grey(0, (8, 8, 3))))
    with pytest.raises(UserError, match=r"2\.png: is not the size of 1\.png"):
        list(video.open_videos(tmp_path / "frames")[0].frames())


def test_video_files_choose_the_preset_for_video(tmp_path):
    save_image(tmp_path / "1.png", grey(0))
    assert [iodine.APP.preset_for(path) for path in (None, tmp_path)] == ["tetrominoes", "general"]
    assert {iodine.APP.preset_for(path) for path in (write_video(tmp_path / "a.mp4"), tmp_path)} == {"video_general"}


def test_a_slot_that_changes_object_is_penalised(monkeypatch):
    def swapping(model, frames):
        for index, frame in enumerate(frames):
            found = np.array([[1, 1, 2, 2] if index else [2, 2, 1, 1]], np.uint8)
            outputs = {"masks": np.eye(3)[found].T, "slots": np.eye(3), "log_likelihood": 0.0}
            yield task.pictures.Segmented(frame, outputs | {"reconstruction": frame["image"]}, found)

    monkeypatch.setattr(task, "follow", swapping)
    clip = {"frames": grey(0, (2, 1, 4, 3)), "label": np.array([[[1, 1, 2, 2]]] * 2, np.uint8)}
    scores = task.assess(None, [clip], 2).scores
    assert scores["fg_ari"] <= 0 < 1 == scores["last_fg_ari"]


@pytest.mark.slow
def test_follow_writes_masks_and_an_overlay_and_goes_on_past_a_bad_video(tmp_path):
    for number in range(11):
        save_image(tmp_path / f"in/pieces/{number}.png", scenes("tetrominoes", 1)[0]["image"].repeat(2, axis=1))
    (tmp_path / "in/bad.mp4").write_text("text")
    flags = ("--model=iodine_tetrominoes", "--config.restarts=1", f"--input={tmp_path / 'in'}", f"--output={tmp_path}")
    assert_refused(run(iodine.APP, "follow", *flags), "bad.mp4", "not a video")
    lines = [json.loads(line) for line in (tmp_path / "objects.jsonl").read_text().splitlines()]
    assert [line["frame"] for line in lines] == list(range(11))
    assert Image.open(tmp_path / lines[-1]["mask"]).size == (70, 35)
    assert len(list(video.open_videos(tmp_path / "overlays/pieces.mp4")[0].frames())) == 11
    assert "frame 10" in (tmp_path / "report.html").read_text()
