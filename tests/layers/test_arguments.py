import copy
import json
import pickle

import keras
import numpy as np
import pytest

from objectwise import layers
from objectwise.layers.arguments import stores_arguments


@stores_arguments
class Wrapper(layers.SlotAttention):
    def __init__(self, inner, sizes=(1, 2), iterations=7, **kwargs):
        super().__init__(iterations=iterations, **kwargs)
        self.inner_units = inner.units


def test_the_config_has_the_arguments_of_every_constructor_and_objects_come_back():
    layer = Wrapper(keras.layers.Dense(5), num_slots=2, name="wrapper")
    layer.slot_size = 9
    again = Wrapper.from_config(json.loads(json.dumps(layer.get_config())))
    found = again.name, again.inner_units, list(again.sizes), again.iterations, again.num_slots, again.slot_size
    assert found == ("wrapper", 5, [1, 2], 7, 2, 9)


def test_a_plain_subclass_keeps_its_own_attributes_and_config():
    class Doubled(layers.SlotAttention):
        def __init__(self, pairs, weights="unused"):  # An attribute of this name could not be set.
            super().__init__(2 * pairs)
            self.pairs = pairs

        def get_config(self):
            return {"pairs": self.pairs}

    assert Doubled.from_config(Doubled(3).get_config()).num_slots == 6


@keras.saving.register_keras_serializable("tests")
class Scaled(layers.BroadcastDecoder):
    def __init__(self, gain, **kwargs):
        super().__init__(**kwargs)
        self.gain = gain

    def call(self, slots):
        return self.gain * super().call(slots)

    def get_config(self):
        return super().get_config() | {"gain": self.gain}


def test_a_subclass_in_kerass_own_style_survives_a_file_a_pickle_and_a_copy(tmp_path):
    model = keras.Sequential([keras.Input((2, 3)), Scaled(3.0, image_size=(4, 5), filters=2, num_convolutions=1)])
    model.save(tmp_path / "model.keras")
    slots = np.ones((1, 2, 3), "float32")
    for again in (
        keras.saving.load_model(tmp_path / "model.keras"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert (again.layers[0].gain, again.layers[0].image_size) == (3.0, (4, 5))
        np.testing.assert_array_equal(again(slots), model(slots))


@pytest.mark.parametrize(("arguments", "word"), [({}, "num_slots"), ({"num_slots": 2, "slots": 3}, "'slots'")])
def test_a_missing_or_unknown_argument_is_named(arguments, word):
    with pytest.raises((TypeError, ValueError), match=word):
        layers.SlotAttention(**arguments)
