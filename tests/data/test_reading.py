import numpy as np
from helpers import assert_refused, run, save_image, scenes
from PIL import Image

from objectwise.apps import rc


def test_the_settings_reach_a_command(tmp_path):
    clean = scenes("shapes", 1)[0]["image"][..., 0]

    def masks(name, pixels, *flags):
        paths = f"--input={save_image(tmp_path / f'{name}.tif', pixels)}", f"--output={tmp_path / name}"
        assert run(rc.APP, "predict", "--model=rc_shapes", "--config.restarts=1", *paths, *flags).code == 0
        return np.asarray(Image.open(tmp_path / name / f"masks/{name}.png"))

    levels = ("--config.black_level=-500", "--config.white_level=-245", "--config.invert=true")
    np.testing.assert_array_equal(masks("odd", -245 - clean.astype(np.int32), *levels), masks("clean", clean))
    assert rc.APP.preset("general").reading.expects_dark_ground
    assert_refused(run(rc.APP, "train", f"--run_dir={tmp_path}", "--config.first_box_frame=0"), "counts from 1")
