import csv
import io

import pytest
from helpers import run, write_labelled_folder

from objectwise.apps import compare, rc


def main(capsys, *flags):
    with pytest.raises(SystemExit) as stop:
        compare.main([str(flag) for flag in flags])
    return stop.value.code or 0, *capsys.readouterr()


def test_it_gives_evaluates_scores_and_one_page(capsys, tmp_path):
    data = write_labelled_folder(tmp_path / "data", 3, scale=(1, 2))
    code, out, _ = main(capsys, "--models=rc_shapes,rc_bars", f"--data={data}", f"--output={tmp_path / 'o'}")
    rows = {row["model"]: row for row in csv.DictReader(io.StringIO(out))}
    assert code == 0
    assert list(rows) == ["rc_shapes", "rc_bars", "connected components", "colour alone", "Otsu and watershed"]
    alone = run(rc.APP, "evaluate", "--model=rc_bars", f"--data={data}").json
    assert float(rows["rc_bars"]["ami"]) == pytest.approx(alone["ami"], abs=1e-4)
    assert (tmp_path / "o/scores.csv").read_text() == out
    assert (tmp_path / "o/report.html").read_text().count('alt="rc_bars"') == 3


@pytest.mark.slow
def test_on_video_a_model_of_stills_loses_its_objects(capsys, tmp_path):
    _, out, _ = main(capsys, "--models=nem_flying_shapes,rc_shapes", "--examples=3", f"--output={tmp_path}")
    video, stills, *_ = csv.DictReader(io.StringIO(out))
    assert float(stills["ami"]) < 0.5 < min(float(video["ami"]), float(stills["last_ami"]))


def test_what_cannot_be_compared_is_refused(capsys, tmp_path):
    for flags, cause in (
        (["--models=,"], "is empty"),
        (["--models=rc_shape"], "rc_shapes"),
        (["--models=rws_gmm"], "does not split"),
        (["--models=rc_bars", f"--data={tmp_path / 'missing'}"], "no such"),
    ):
        code, _, message = main(capsys, *flags, f"--output={tmp_path}")
        assert (code, cause in message) == (2, True), message
