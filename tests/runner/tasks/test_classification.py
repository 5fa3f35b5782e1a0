import json

import numpy as np
import pytest
from helpers import assert_refused, run, save_image, scenes, train, write_classes
from PIL import Image

from objectwise.apps import tagger
from objectwise.data.errors import UserError
from objectwise.data.readers import classes, sources


def test_only_so_many_labels_reach_training():
    examples = [{"image": np.array(index), "classes": np.eye(3)[index % 3] * (index > 0)} for index in range(10)]
    mixed = list(classes.few_labels(iter(examples), 2, with_others=True))
    assert sorted(int(x["image"]) for x in mixed if x["classes"].any()) == [1] * 4 + [2] * 4
    assert sorted(int(x["image"]) for x in mixed if not x["classes"].any()) == [0, *range(3, 10)]
    assert len(list(classes.few_labels(iter(examples), 0, with_others=False))) == 9
    assert tagger.APP.preset("textured_mnist").stages()[0].transform(examples[1]).keys() == {"image"}


def test_folders_name_the_classes(tmp_path):
    save_image(write_classes(tmp_path) / "unlabelled/a.png", np.zeros((4, 4), np.uint8))
    source = classes.with_folders(sources.open_source(tmp_path))
    assert classes.names_in(source) == ["cat", "dog"]
    found = {item.name: classes.shares(item.load(), ["cat", "dog"]).tolist() for item in source()}
    assert [found[name] for name in ("dog/1.png", "cat+dog/2.png", "unlabelled/a.png")] == [[0, 1], [0.5, 0.5], [0, 0]]
    with pytest.raises(UserError, match="'cat'"):
        classes.shares(next(source()).load(), ["bird", "dog"])
    refused = train(tagger.APP, tmp_path / "run", f"--data={tmp_path / 'cat'}", preset="mlp")
    assert_refused(refused, "fewer than two classes")


@pytest.mark.slow
def test_denoise_cleans_an_image_and_removes_a_group(tmp_path):
    clean = scenes("small_shapes", 1)[0]["image"][..., 0]
    noisy = np.where(np.random.default_rng(0).random(clean.shape) < 0.1, 255 - clean, clean)
    flags = ("--model=tagger_shapes", f"--input={save_image(tmp_path / 'a.png', noisy)}", f"--output={tmp_path}")
    found = []
    for more in ([], ["--remove=1"]):
        assert run(tagger.APP, "denoise", *flags, "--config.restarts=1", *more).code == 0
        found.append(np.asarray(Image.open(tmp_path / "denoised/a.png")) > 127)
    assert np.mean(found[0] != (clean > 0)) < np.mean(noisy != clean) / 2
    assert found[1].sum() < 0.9 * found[0].sum()
    assert_refused(run(tagger.APP, "denoise", *flags, "--remove=0"), "slots 1 to 3")


@pytest.mark.slow
def test_predict_names_the_image_and_its_slots(tmp_path):
    image = save_image(tmp_path / "a.png", np.random.default_rng(0).integers(256, size=(30, 40), dtype=np.uint8))
    assert (
        run(tagger.APP, "predict", "--model=tagger_textured_mnist", f"--input={image}", f"--output={tmp_path}").code
        == 0
    )
    line = json.loads((tmp_path / "objects.jsonl").read_text())
    assert list(line["classes"]) == list("0123456789")
    assert {entry["class"] for entry in line["objects"]} <= {*line["classes"], None}
