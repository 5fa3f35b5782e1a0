import keras
import numpy as np
import pytest
import tensorflow as tf
from small_models import SMALL, make

from objectwise.models.capsules.ccae.posers import SearchPoser
from objectwise.models.counting.air import RnnFinder
from objectwise.models.counting.sqair import RnnFollower
from objectwise.models.segmentation.tagger.first_masks import StaggeredMasks


@pytest.mark.parametrize(
    ("name", "flags", "components"),
    [
        ("Air", {"guided": False}, {"finder": RnnFinder()}),
        (
            "Sqair",
            {"guided": False, "num_objects": 1},
            {"finder": RnnFinder(), "follower": RnnFollower(), "num_objects": 1},
        ),
        ("Ccae", {"guided": True}, {"poser": SearchPoser()}),
        ("Tagger", {"start": "staggered"}, {"start": StaggeredMasks()}),
    ],
)
def test_a_stored_component_does_what_its_flag_does(name, flags, components, tmp_path):
    make(name, **components).save(tmp_path / "model.keras")
    found = keras.saving.load_model(tmp_path / "model.keras")(SMALL[name][1])
    for key, expected in make(name, **flags)(SMALL[name][1]).items():
        np.testing.assert_array_equal(found[key], expected, err_msg=key)


@keras.saving.register_keras_serializable("tests")
class FixedFinder(RnnFinder):
    def __init__(self, shift):
        self.shift = shift

    def look(self, model, surveyed, progress):
        look = super().look(model, surveyed, progress)
        return look._replace(where=(0 * look.where[0] + tf.constant([self.shift, 0, 0, 0]), look.where[1]))

    def get_config(self):
        return {"shift": self.shift}


def test_a_users_own_finder_says_where_air_looks(tmp_path):
    make("Air", finder=FixedFinder(0.5)).save(tmp_path / "model.keras")
    windows = keras.saving.load_model(tmp_path / "model.keras")(SMALL["Air"][1])["windows"]
    np.testing.assert_allclose(windows[:, 0], [[4, 1, 4, 4]] * 2)
