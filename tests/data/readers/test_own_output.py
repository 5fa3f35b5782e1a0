"""No reader takes a result for input or for truth, unless the user names it or has corrected it."""

import fractions
import json

import numpy as np
import pytest
from helpers import save_image

from objectwise.data import ledger, video_writing
from objectwise.data.errors import UserError
from objectwise.data.readers import points, sequences, sources, text, video

LABEL = np.eye(2, dtype=np.uint8).repeat(8, 0).repeat(8, 1)
IMAGE = 200 * LABEL


def claim(folder, *names):
    for name in names:
        ledger.Ledger(folder).add(ledger.Entry(name, ledger.digest(folder / name), "predict"))


def write_video(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with video_writing.writer(path, fractions.Fraction(10)) as append:
        append(np.dstack([IMAGE] * 3))


def names_of(source):
    return [item.name for item in source()]


def labelled(path):
    return [item.name for item in sources.open_source(path)() if "label" in item.load()]


@pytest.mark.parametrize("output", ["", "out"])
def test_pictures_and_videos_are_input_only_when_named(output, tmp_path):
    out = tmp_path / output
    for folder in (tmp_path, out / "overlays"):
        save_image(folder / "a.png", IMAGE)
        write_video(folder / "b.mp4")
    claim(out, "overlays/a.png", "overlays/b.mp4")
    save_image(out / "overlays/a.png", 255 - IMAGE)  # An edited overlay is no photograph either.
    for given in (tmp_path, out / "overlays"):
        assert names_of(sources.open_source(given)) == ["a.png"]
        assert [one.name for one in video.open_videos(given)] == ["b.mp4"]
        assert [one.name for one in video.video_files(given)] == ["b.mp4"]
    assert names_of(sources.open_source(out / "overlays/a.png")) == ["a.png"]


def test_saved_results_are_no_input(tmp_path):
    for name in ("a.png", "a.png.plot.png", "a.png.mask.png"):
        save_image(tmp_path / name, IMAGE)
    (tmp_path / "a.png.json").write_text("{}")
    assert names_of(sources.open_source(tmp_path)) == ["a.png"]


@pytest.mark.parametrize("images", ["", "images"])
def test_a_mask_is_truth_only_once_it_is_corrected(images, tmp_path, caplog):
    for name in ("a.png", "b.png"):
        save_image(tmp_path / images / name, IMAGE)
        save_image(tmp_path / "masks" / name, LABEL)
    claim(tmp_path, "masks/a.png", "masks/b.png")
    for given in (tmp_path, tmp_path / images, tmp_path / images / "a.png"):
        assert labelled(given) == []
    assert "2 of Objectwise's own results are not taken for labels" in caplog.text
    save_image(tmp_path / "masks/b.png", 1 - LABEL)
    assert labelled(tmp_path) == ["b.png"]
    assert ["label" in frame for frame in video.open_videos(tmp_path)[0].frames()] == [False, True]


def test_coco_json_is_truth_only_once_it_is_corrected(tmp_path):
    save_image(tmp_path / "a.png", IMAGE)
    image = {"id": 1, "file_name": "a.png", "height": 16, "width": 16}
    content = {"images": [image], "annotations": [{"image_id": 1, "segmentation": [[0, 0, 8, 0, 8, 8]]}]}
    (tmp_path / "coco.json").write_text(json.dumps(content))
    claim(tmp_path, "coco.json")
    assert labelled(tmp_path) == labelled(tmp_path / "a.png") == []
    (tmp_path / "coco.json").write_text(json.dumps(content).replace("8, 8]", "8, 9]"))
    assert labelled(tmp_path) == ["a.png"]


def test_tracks_are_truth_only_once_they_are_corrected_or_named(tmp_path):
    write_video(overlay := tmp_path / "tracks.mp4")
    (tracks := tmp_path / "tracks.txt").write_text("1,1,1,1,8,8,1,-1,-1,-1\n")
    claim(tmp_path, "tracks.mp4", "tracks.txt")
    with pytest.raises(UserError, match="holds no boxes"):
        sequences.find(overlay)
    assert sequences.boxes_for(video.open_videos(overlay)[0], tracks)[0].box == (0, 0, 8, 8)
    tracks.write_text("1,1,1,1,9,9,1,-1,-1,-1\n")
    assert sequences.find(overlay)[0].sightings[0].box == (0, 0, 9, 9)


@pytest.mark.parametrize(("read", "content"), [(points.source, "x,y\n1,2\n"), (text.numbers, "1\n")])
def test_tables_are_input_only_when_named_and_other_files_are_reported(read, content, tmp_path, caplog):
    for name in ("a.csv", "groups.csv", "b.xlsx"):
        (tmp_path / name).write_text(content)
    claim(tmp_path, "groups.csv")
    source = read(tmp_path)
    assert [name.partition(",")[0] for name in names_of(source)] == ["a.csv"]
    assert source.skipped == ["b.xlsx"]
    assert "b.xlsx" in caplog.text
    assert len(names_of(read(tmp_path / "groups.csv"))) == 1
