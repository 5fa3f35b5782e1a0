"""No prediction loses a file, however it ends."""

import contextlib
import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from objectwise.data.errors import UserError
from objectwise.data.example import Item
from objectwise.data.ledger import OwnOutput
from objectwise.runner.reporting.output_folder import OutputFolder
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.results import boxes_result


def load(name, shade):
    if name.startswith("broken"):
        raise UserError(f"{name}: damaged.")
    return {"image": np.full((2, 2), shade, np.uint8)}


def predict(folder, *stems, shade=1, rows="objects.jsonl", inputs=(), during=lambda: None):
    def source():
        return (Item(stem, stem, lambda stem=stem: load(stem, shade)) for stem in stems)

    with Outputs(folder, f"shade {shade}", ("masks", rows), inputs) as outputs:
        for item, example in outputs.readable(source):
            mask = outputs.save_picture(f"masks/{item.stem}.png", Image.fromarray(example["image"]), item)
            outputs.write_row(rows, {"mask": mask, "shade": shade})
        during()


def contents(folder):
    found = (path for path in sorted(folder.rglob("*")) if path.is_file() and ".objectwise" not in path.name)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def shade_of(path):
    return np.asarray(Image.open(path)).max()


def as_an_earlier_release_left_it(folder, marker):
    (folder / ".objectwise-files").unlink()
    (folder / ".objectwise-output").write_text(marker)


def test_a_complete_prediction_supersedes_the_last_but_not_what_the_user_added(tmp_path):
    predict(tmp_path, "deep/old", "both")
    mine = ["masks/both_corrected.png", "masks/keep/figure.jpg", "notes.png"]
    (tmp_path / "masks/keep").mkdir()
    for name in (*mine, ".partial-1", "masks/deep/.partial-2"):
        (tmp_path / name).write_text("mine")
    predict(tmp_path, "both", shade=2, rows="results.jsonl")
    assert contents(tmp_path).keys() == {*mine, "masks/both.png", "report.html", "results.jsonl"}
    assert shade_of(tmp_path / "masks/both.png") == 2
    assert not (tmp_path / "masks/deep").exists()


def test_an_edited_file_stays_and_the_new_one_goes_beside_it(tmp_path, caplog):
    predict(tmp_path, "a", "gone")
    for name in ("masks/a.png", "masks/gone.png"):
        (tmp_path / name).write_text("corrected")
    for shade in (2, 3):
        predict(tmp_path, "a", shade=shade)
        found = contents(tmp_path)
        assert found.keys() == {"masks/a.png", "masks/a.new.png", "masks/gone.png", "objects.jsonl", "report.html"}
        assert found["masks/a.png"] == found["masks/gone.png"] == b"corrected"
        assert shade_of(tmp_path / json.loads(found["objects.jsonl"])["mask"]) == shade
        assert b"masks/a.new.png" in found["report.html"]
    assert "masks/a.png (the new one is masks/a.new.png)" in caplog.text


def test_an_input_that_has_the_name_beside_an_edited_file_gets_a_mask_of_its_own(tmp_path):
    predict(tmp_path, "a", "a.new")
    (tmp_path / "masks/a.png").write_text("corrected")
    predict(tmp_path, "a", "a.new", shade=2)
    masks = {json.loads(line)["mask"] for line in (tmp_path / "objects.jsonl").read_text().splitlines()}
    assert [shade_of(tmp_path / mask) for mask in masks] == [2, 2]


def test_a_file_that_is_edited_during_the_run_stays(tmp_path):
    predict(tmp_path, "a")
    predict(tmp_path, "a", shade=2, during=lambda: (tmp_path / "masks/a.png").write_text("corrected"))
    assert (tmp_path / "masks/a.png").read_text() == "corrected"
    assert shade_of(tmp_path / "masks/a.new.png") == 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, UserError, OSError])
def test_a_prediction_that_fails_leaves_the_last_one_whole(tmp_path, error):
    def fail():
        raise error

    predict(tmp_path, "a", "b")
    before = contents(tmp_path)
    with pytest.raises(error):
        predict(tmp_path, "a", shade=2, during=fail)
    assert contents(tmp_path) == before


def test_inputs_that_cannot_be_read_cost_no_earlier_result(tmp_path):
    predict(tmp_path, "a", "b")
    before = contents(tmp_path)
    predict(tmp_path, "broken", shade=2, rows="results.jsonl")
    assert contents(tmp_path) == before

    predict(tmp_path, "a", "broken", shade=2)
    after = contents(tmp_path)
    assert shade_of(tmp_path / "masks/a.png") == 2
    assert after["masks/b.png"] == before.pop("masks/b.png")
    assert {name: after[f"earlier/1/{name}"] for name in before} == before
    predict(tmp_path, "a", shade=2)
    assert contents(tmp_path).keys() == {"masks/a.png", "objects.jsonl", "report.html"}


# Forks, so that each death costs no start of Python. Each child dies before one more change to the disk than the last.
DYING = """
import itertools, os, pathlib, shutil, signal, sys
from objectwise.runner.reporting.output_folder import OutputFolder

for survived in itertools.count():
    folder = shutil.copytree(f"{sys.argv[1]}/start", f"{sys.argv[1]}/{survived}")
    if not os.fork():
        changes = itertools.count()

        def die_in_time(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in ("os.rename", "os.remove")) and next(changes) == survived:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(die_in_time)
        with OutputFolder(pathlib.Path(folder), ("masks", "table"), supersedes="test") as output:
            for name in ("masks/both", "masks/edited", "masks/new", "table"):
                output.write(name, b"second")
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def test_a_process_that_is_killed_at_any_moment_loses_nothing_and_the_next_one_tidies_up(tmp_path):
    def write(folder, names, content):
        with OutputFolder(folder, ("masks", "table"), supersedes="test") as output:
            for name in names:
                output.write(name, content)

    write(tmp_path / "start", ["masks/both", "masks/edited", "masks/old", "table"], b"first")
    (tmp_path / "start/masks/edited").write_text("mine")
    subprocess.run([sys.executable, "-c", DYING, tmp_path], check=True)
    folders = list(itertools.takewhile(lambda path: path.exists(), (tmp_path / str(n) for n in itertools.count())))
    assert len(folders) > 15
    for folder in folders:
        found = contents(folder)
        assert found["masks/edited"] == b"mine"
        assert {found["masks/both"], found["table"]} <= {b"first", b"second"}
        assert found.get("masks/old") == b"first" or found["masks/both"] == found["table"] == b"second"
        write(folder, ["masks/both", "table"], b"third")
        assert contents(folder) == {"masks/both": b"third", "masks/edited": b"mine", "table": b"third"}


def test_two_commands_cannot_write_in_one_folder_at_once(tmp_path):
    with pytest.raises(UserError, match="in use by another process"):
        predict(tmp_path, "a", during=lambda: predict(tmp_path, "b"))


def test_an_earlier_result_is_refused_as_an_input_until_the_user_has_corrected_it(tmp_path):
    predict(tmp_path, "old")
    for given in ("masks", "masks/old.png"):
        with pytest.raises(UserError, match="would overwrite the input"):
            Outputs(tmp_path, "title", ("results.jsonl",), [tmp_path / given])
    (tmp_path / "masks/old.png").write_text("corrected")
    predict(tmp_path, "old", inputs=[tmp_path / "masks/old.png"])
    assert (tmp_path / "masks/old.png").read_text() == "corrected"


@pytest.mark.parametrize("marker", ["", "masks\nobjects.jsonl\nreport.html"])
def test_nothing_is_lost_in_a_folder_of_an_earlier_release(tmp_path, marker):
    predict(tmp_path, "same", "corrected", "old")
    as_an_earlier_release_left_it(tmp_path, marker)
    for name in ("masks/corrected.png", "objects.csv"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=r"objects\.csv, which Objectwise did not write"):
        predict(tmp_path, rows="objects.csv")
    before = contents(tmp_path)
    for _ in range(2):
        predict(tmp_path, "same", "corrected")
    after = contents(tmp_path)
    assert after.keys() - before.keys() == {"earlier/1/masks/corrected.png", "earlier/1/objects.jsonl"}
    assert set(before.values()) <= set(after.values())
    assert shade_of(tmp_path / "masks/corrected.png") == 1


def test_results_are_neither_input_nor_truth_unless_named_or_corrected(tmp_path):
    predict(tmp_path / "out", "a", "b")
    same, corrected = tmp_path / "out/masks/a.png", tmp_path / "out/masks/b.png"
    corrected.write_text("corrected")
    for named in (tmp_path, tmp_path / "out", tmp_path / "out/photo.jpg"):
        own = OwnOutput(named)
        assert [own.holds(path) for path in (same, corrected, tmp_path / "out/photo.jpg")] == [True, True, False]
        assert [own.holds_unchanged(path) for path in (same, corrected)] == [True, False]
    assert not OwnOutput(same).holds(same)
    assert not OwnOutput(same.parent).holds_unchanged(same)


def test_labels_beside_the_report_of_an_earlier_release_are_not_taken_for_results(tmp_path):
    (tmp_path / "masks").mkdir()
    for name in ("masks/a.png", "report.html", ".objectwise-output"):
        (tmp_path / name).touch()
    assert not OwnOutput(tmp_path).holds(tmp_path / "masks/a.png")


def result(shade, name="000000"):
    made = boxes_result(np.full((8, 8, 3), shade, np.uint8), [], np.zeros((0, 4)), np.zeros(0))
    made.name = name
    return made


def test_results_of_one_name_are_all_saved_and_saving_again_adds_nothing(tmp_path):
    named = [(1, "day1/a.jpg"), (2, "day2/a.jpg"), (3, "000000"), (4, "000000"), (5, "../../000000")]
    for shade, name in named * 2:
        result(shade, name).save(tmp_path)
    shades = {name: shade_of(tmp_path / name) for name in contents(tmp_path) if name.endswith(".png")}
    stems = ["day1/a.jpg", "day2/a.jpg", "000000", "000000-2", "000000-3"]
    assert shades == {f"{stem}.plot.png": shade for shade, stem in enumerate(stems, 1)}
    assert len(contents(tmp_path)) == 10
    assert all(OwnOutput(tmp_path).holds(tmp_path / name) for name in shades)


@pytest.mark.parametrize("theirs", [True, False])
def test_saving_to_a_path_replaces_only_an_unchanged_file_of_save(tmp_path, theirs):
    path = tmp_path / "plot.png"
    result(1).save(path)
    if theirs:
        path.write_text("mine")
    with pytest.warns(UserWarning, match="plot.new.png") if theirs else contextlib.nullcontext():
        written = result(2).save(path)
    assert (written.name, shade_of(written)) == ("plot.new.png" if theirs else "plot.png", 2)
    assert (path.read_bytes() == b"mine") == theirs


def test_a_prediction_spares_what_was_saved_in_its_folder(tmp_path):
    predict(tmp_path, "a")
    result(7).save(tmp_path)
    predict(tmp_path, "b")
    assert shade_of(tmp_path / "000000.plot.png") == 7
