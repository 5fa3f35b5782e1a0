import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_refused, run, save_image, scenes

from objectwise.apps import nem
from objectwise.exported import saved_model


@pytest.mark.slow
def test_roll_outs_stills_and_more_slots(tmp_path):
    flags = ("--model=nem_flying_shapes", "--config.restarts=1", f"--output={tmp_path / 'out'}")
    assert run(nem.APP, "roll_out", *flags, "--seen=20", "--imagined=3", "--examples=1").code == 0
    assert "frame 22" in (tmp_path / "out/report.html").read_text()
    image = save_image(tmp_path / "in/a.png", scenes("shapes", 1)[0]["image"])
    assert run(nem.APP, "stills", *flags, f"--input={image}", "--config.num_slots=6").code == 0
    assert (tmp_path / "out/masks/a.png").exists()
    assert_refused(run(nem.APP, "roll_out", "--model=nem_shapes", flags[-1]), "still images")


@pytest.mark.slow
def test_a_served_roll_out_keeps_the_balls():
    signatures = tf.saved_model.load(str(saved_model.locate("nem_balls"))).signatures
    clip = scenes("balls", 1)[0]["frames"]
    outputs = signatures["start"](frame=clip[:1])
    for index in range(1, 6):
        outputs = signatures["step"](frame=clip[index : index + 1], state=outputs["state"])
    for _ in range(3):
        outputs = signatures["imagine"](state=outputs["state"])
    assert np.mean(outputs["segmentation"][0].numpy()[clip[8, ..., 0] > 0] > 0) > 0.7
