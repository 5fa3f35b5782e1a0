import json
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import Result, assert_refused, finish, process, run, save_image, scenes, write_labelled_folder
from PIL import Image

import objectwise
from objectwise import metrics
from objectwise.apps import _by_model, rc, slot_attention
from objectwise.runner import cli, overrides

SCENE = scenes("shapes", 1)[0]


def predict(path, output, *flags):
    return run(
        rc.APP, "predict", "--model=rc_shapes", f"--input={path}", f"--output={output}", "--config.restarts=2", *flags
    )


def test_a_mistake_is_one_line_from_a_real_process(tmp_path):
    with process(rc.APP, "evaluate", "--model=rc_shapez") as child:
        result = finish(child)
    assert (result.code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "Did you mean rc_shapes" in result.stderr


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--preset=shape", ["Did you mean shapes"]),
        ("--config.num_slot=3", ["Did you mean num_slots"]),
        ("--step=3", ["--steps"]),
        ("--batch_size=3", ["--config.batch_size"]),
        ("--config.num_slots=many", ["num_slots", "many"]),
        ("--config.num_slots=256", ["255"]),
        ("--config.batch_size=0", ["batch_size"]),
        ("--config.learning_rate=nan", ["learning_rate"]),
        ("--config.assignment=firm", ["soft or hard"]),
        ("--config.dataset=barz", ["bars"]),
        ("--steps=0", ["--steps"]),
        ("--data=", ["--data", "empty"]),
        ("--strategy=multi_worker", ["TF_CONFIG"]),
        ("--flagfile=/no/such/file", ["/no/such/file"]),
        ("stray", ["stray"]),
    ],
)
def test_wrong_flags_are_named(flag, words, tmp_path):
    assert_refused(run(rc.APP, "train", f"--run_dir={tmp_path}", flag), *words)
    assert not (tmp_path / "run.json").exists()


def test_overrides_keep_their_types_and_come_from_flag_files(tmp_path):
    (tmp_path / "flags").write_text("--config.learning_rate=1\n--config.paper_initialization\n--run_dir=x\n")
    flags = cli.parse(rc.APP, ["train", f"--flagfile={tmp_path / 'flags'}", "--config.steps", "7"])
    config = overrides.apply(rc.APP.presets["shapes"], flags.overrides)
    assert (repr(config.learning_rate), config.paper_initialization, config.steps) == ("1.0", True, 7)


def test_only_settings_of_inference_change_after_training():
    assert_refused(run(rc.APP, "evaluate", "--model=rc_bars", "--config.activation=tanh"), "activation", "num_slots")


def test_predict_does_the_good_files_at_their_own_size_and_lists_the_bad(tmp_path):
    odd = '<img src=x onerror="1">&é'
    save_image(tmp_path / "in/a.png", SCENE["image"])
    save_image(tmp_path / "in/a.bmp", SCENE["image"].repeat(3, -1))
    save_image(tmp_path / f"in/deep/{odd}.tif", SCENE["image"].repeat(3, 0).repeat(5, 1))
    save_image(tmp_path / "in" / os.fsdecode(b"\xff.png"), SCENE["image"])
    (tmp_path / "in/<cut>.png").write_bytes((tmp_path / "in/a.png").read_bytes()[:60])
    assert_refused(predict(tmp_path / "in", tmp_path / "out"), "1 of the inputs", "<cut>.png")

    lines = {line["image"]: line for line in map(json.loads, (tmp_path / "out/objects.jsonl").read_text().splitlines())}
    masks = {name: Image.open(tmp_path / "out" / line["mask"]) for name, line in lines.items()}
    assert len({line["mask"] for line in lines.values()}) == 4
    assert (masks["a.png"].mode, masks[f"deep/{odd}.tif"].size) == ("P", (140, 84))
    found = np.asarray(masks["a.png"])
    assert float(metrics.ARI()(SCENE["label"][None], found[None])) > 0.9
    np.testing.assert_array_equal(masks["a.bmp"], found)
    np.testing.assert_array_equal(np.asarray(masks[f"deep/{odd}.tif"])[1::3, 2::5], found)
    for entry in lines["a.png"]["objects"]:
        ys, xs = np.nonzero(found == entry["slot"])
        assert (entry["area"], entry["box"]) == (len(xs), [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1])
    report = (tmp_path / "out/report.html").read_text()
    assert "&lt;img src=x" in report
    assert "&lt;cut&gt;" in report
    assert "<img src=x" not in report


def test_outputs_never_overwrite_inputs(tmp_path):
    data, out = write_labelled_folder(tmp_path / "data", count=1), tmp_path / "out"
    assert predict(data, out).code == predict(data, out).code == 0
    (tmp_path / "links").mkdir()
    (tmp_path / "links/0.png").symlink_to(out / "masks/0.png")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.png")}
    for path, output in [
        (data, data),
        (data / "images", data),
        (data / "images/0.png", data),
        (out / "masks", out),
        (tmp_path / "links", out),
        (data, data / "images/0.png"),
    ]:
        assert_refused(predict(path, output), "--output")
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.png")}


def test_evaluate_scores_all_of_the_users_data_unless_a_flag_limits_it(tmp_path):
    np.savez(tmp_path / "many.npz", images=np.zeros((2001, 8, 8), bool))
    command = ("evaluate", "--model=rc_superposition", f"--data={tmp_path / 'many.npz'}", "--config.restarts=1")
    assert run(rc.APP, *command).json["examples"] == 2001
    assert run(rc.APP, *command, "--config.test_examples=5").json["examples"] == 5


def test_evaluate_scores_labels_at_their_own_size_and_does_without_them(tmp_path):
    def evaluate():
        flags = ("--model=slot_attention_tetrominoes", f"--data={tmp_path}", "--config.restarts=1")
        return run(slot_attention.APP, "evaluate", *flags)

    write_labelled_folder(tmp_path, scale=(3, 2))
    (tmp_path / "masks/0.png").unlink()
    scores = evaluate().json
    assert (scores["examples"], scores["labelled_examples"], scores["fg_ari"] > 0.85) == (6, 5, True)
    for path in (tmp_path / "masks").iterdir():
        path.unlink()
    result = evaluate()
    assert result.json.keys() == {"log_likelihood", "examples", "labelled_examples"}
    assert "No labels" in result.stderr


def without_tensorflow(*arguments):
    """Runs the `objectwise` command where importing TensorFlow would raise."""
    script = "import sys; sys.modules['tensorflow'] = None; from objectwise.apps.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("predict --model=rc_shapez --input=. --output=out", "Did you mean rc_shapes"),
        ("air evaluate --model=rc_shapes", "objectwise rc"),
        ("rcc evaluate", "Did you mean rc"),
        ("evaluate", "--model"),
        ("train", "needs an app"),
        ("predict --model=hart_generic --input=. --output=out --box=1,2", "X,Y,W,H"),
    ],
)
def test_a_wrong_name_is_refused_before_tensorflow_is_imported(command, words):
    assert_refused(without_tensorflow(*command.split()), words)


def test_the_overview_and_an_apps_presets_need_no_tensorflow():
    assert "objectwise predict --input=PATH" in without_tensorflow().stdout
    assert "rc_shapes" in without_tensorflow("rc").stdout
    assert "num_slots=4" in without_tensorflow("rc", "train", "--help").stdout


def test_the_model_names_its_app_for_evaluate(capsys):
    with pytest.raises(SystemExit):
        _by_model.main("evaluate", ["--model", "rc_superposition", "--examples=3", "--config.restarts=1"])
    assert json.loads(capsys.readouterr().out)["examples"] == 3


def test_the_version_and_the_help_of_train():
    assert without_tensorflow("--version").stdout == f"objectwise {objectwise.__version__}\n"
    shown = run(slot_attention.APP, "train", "--help", "--preset=general").stdout
    assert (
        f"object_size={slot_attention.APP.presets['general'].object_size}\n      The width of a typical object" in shown
    )


def test_a_closed_pipe_leaves_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "objectwise.apps.main"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
