import numpy as np
import pytest
from helpers import EXHAUSTIVE, assert_refused, run, save_image, scenes, write_labelled_folder

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data.readers import multi_object
from objectwise.runner.tasks.analysis import objects, traversal

APPS = all_apps()
MODELS = [
    ("rc", "rc_shapes"),
    pytest.param("iodine", "iodine_tetrominoes", marks=pytest.mark.slow),
    pytest.param("slot_attention", "slot_attention_tetrominoes", marks=EXHAUSTIVE),
    pytest.param("monet", "monet_multi_dsprites", marks=EXHAUSTIVE),
    pytest.param("nem", "nem_shapes", marks=EXHAUSTIVE),
]


def test_objects_are_matched_one_to_one():
    label, found = np.array([[0, 1, 1, 1, 3, 3, -1]]), np.array([[0, 2, 2, 2, 2, 1, 1]])
    assert objects.match(label, found, 4) == {1: 2, 3: 1}


def test_factors_belong_to_the_labelled_object(real_data):
    records = list(multi_object.read(real_data / "tetrominoes/tetrominoes_mini.tfrecords"))[:3]
    for scene in [*scenes("tetrominoes", 3), *records]:
        for number in (1, 2, 3):
            lit = scene["image"][scene["label"] == number].max(axis=0) > 0
            np.testing.assert_array_equal(objects.true_factors(scene, number)["color"] > 0, lit)


def test_latents_are_ranked_by_kl_or_else_by_spread():
    codes = np.array([[0.0, 0, 0], [1, 4, 2]])
    assert [index for index, _ in traversal.ranked(codes, None)] == [1, 2, 0]
    assert traversal.ranked(codes, np.array([[3.0, 1, 2]])) == [(0, "KL 3.00"), (2, "KL 2.00"), (1, "KL 1.00")]


@pytest.mark.slow
def test_the_probes_of_iodine_reach_their_floors():
    found = run(APPS["iodine"], "probe", "--model=iodine_tetrominoes", "--examples=150", "--config.restarts=4").json
    assert (found["objects"], found["color_accuracy"] > 0.93, found["position_r2"] > 0.9) == (450, True, True)


@pytest.mark.parametrize(("app", "name"), MODELS)
def test_removing_a_slot_removes_its_object_alone(app, name):
    model, scene = exported.load(name), scenes(name.removeprefix(f"{app}_"), 1)[0]
    outputs = model(scene["image"][None])
    found = outputs["segmentation"].numpy()[0]
    slot = objects.match(scene["label"], found, model.num_slots)[1]
    shown = np.isin(np.arange(model.num_slots), found)[None]
    before, after = (
        model.render(model.codes(outputs), active)["reconstruction"][0].numpy()
        for active in (shown, shown & (np.arange(model.num_slots) != slot))
    )
    change = abs(before - after).max(axis=-1)
    assert change[found == slot].mean() > 0.2 > 5 * change[found != slot].mean()


@pytest.mark.parametrize(("app", "name"), MODELS)
def test_inspect_and_traverse_write_their_pictures(app, name, tmp_path):
    flags = [f"--model={name}", "--examples=8", f"--output={tmp_path}"]
    flags += [] if app == "monet" else ["--config.restarts=1", "--config.iterations=3"]
    assert run(APPS[app], "inspect", *flags).stdout == f"{tmp_path / 'report.html'}\n"
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in ("slot 1", "seed 7", "swapped", "t-SNE"))
    assert ("after 3" in page) == (app != "monet")
    assert run(APPS[app], "traverse", *flags, "--latents=3").code == 0
    page = (tmp_path / "report.html").read_text()
    assert page.count(", KL " if app in ("iodine", "monet") else ", standard deviation ") == 6


def test_a_beta_vae_is_traversed(tmp_path):
    assert run(APPS["beta_vae"], "traverse", "--model=beta_vae_sprites", f"--output={tmp_path}").code == 0
    assert (tmp_path / "report.html").read_text().count(", KL ") == 20


@pytest.mark.slow
def test_generalize_adds_slots_for_more_objects():
    found = run(APPS["monet"], "generalize", "--model=monet_multi_dsprites", "--examples=8").json
    assert list(found) == ["test", "more_objects", "withheld", "one_color"]
    assert (found["test"]["num_slots"], found["more_objects"]["num_slots"]) == (6, 8)
    assert found["one_color"]["by_color_fg_ari"] < 0.1 < 0.7 < found["test"]["fg_ari"]


def test_a_users_masks_give_factors_and_what_cannot_work_is_refused(tmp_path):
    rc, model = APPS["rc"], ("--model=rc_shapes", "--config.restarts=1")
    found = run(rc, "probe", *model, f"--data={write_labelled_folder(tmp_path / 'labelled', 10)}").json
    assert {"position_r2", "color_accuracy"} <= found.keys()
    bare = save_image(tmp_path / "bare/0.png", scenes("shapes", 1)[0]["image"]).parent
    assert_refused(run(rc, "probe", *model, f"--data={bare}"), "labelled objects", "masks/")
    assert_refused(run(rc, "generalize", *model), "no harder splits", "tetrominoes")
    assert_refused(run(rc, "inspect", *model, f"--data={tmp_path / 'missing'}", f"--output={tmp_path}"), "no such")
