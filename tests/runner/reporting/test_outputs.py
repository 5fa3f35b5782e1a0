import pytest

from objectwise.data.errors import UserError
from objectwise.runner.reporting.outputs import Outputs


def predict(folder, *pictures, rows="objects.jsonl", inputs=(), fail=False):
    with Outputs(folder, "title", ("masks", rows), inputs) as outputs:
        for name in pictures:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
            outputs.write_row(rows, {"mask": name})
        if fail:
            raise KeyboardInterrupt


def names(folder):
    return sorted(str(x.relative_to(folder)) for x in folder.rglob("*") if x.is_file() and "objectwise" not in x.name)


def test_no_earlier_result_or_partial_file_stays_beside_a_new_report_but_the_users_files_do(tmp_path):
    predict(tmp_path, "masks/deep/old.png")
    for name in (".partial-1", "masks/deep/.partial-2", "notes.png", "masks/notes.md"):
        (tmp_path / name).touch()
    predict(tmp_path, "masks/new.png", rows="results.jsonl")
    assert names(tmp_path) == ["masks/new.png", "masks/notes.md", "notes.png", "report.html", "results.jsonl"]


def test_a_failed_prediction_leaves_no_report_and_no_earlier_result(tmp_path):
    predict(tmp_path, "masks/old.png")
    with pytest.raises(KeyboardInterrupt):
        predict(tmp_path, "masks/new.png", fail=True)
    assert names(tmp_path) == ["masks/new.png"]


def test_an_earlier_result_that_is_an_input_now_is_kept(tmp_path):
    predict(tmp_path, "masks/old.png")
    with pytest.raises(UserError, match="would overwrite the input"):
        Outputs(tmp_path, "title", ("results.jsonl",), [tmp_path / "masks/old.png"])
    assert names(tmp_path) == ["masks/old.png", "objects.jsonl", "report.html"]


def test_a_folder_of_version_1_is_reused_but_a_users_file_in_it_is_not_replaced(tmp_path):
    predict(tmp_path, "masks/old.png")
    (tmp_path / ".objectwise-output").write_text("")
    (tmp_path / "objects.csv").write_text("mine")
    with pytest.raises(UserError, match=r"objects\.csv, which Objectwise did not write"):
        predict(tmp_path, rows="objects.csv")
    predict(tmp_path, "masks/new.png")
    assert names(tmp_path) == ["masks/new.png", "objects.csv", "objects.jsonl", "report.html"]
