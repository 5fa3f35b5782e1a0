"""Holds a pretrained network outside a model's own weights, so that checkpoints and shipped models stay small."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from objectwise.data.errors import UserError


class StoredBackbone(NamedTuple):
    """A backbone as an export holds it. `layer` has the `class` and `arguments` of a layer that takes RGB images."""

    layer: Mapping[str, Any]
    weights: Sequence[np.ndarray]


class Backbone:
    """A frozen layer that `fetch` gives at its first use. Keras does not track it, and only exports store it."""

    def __init__(self, fetch: Callable[[], keras.Layer]) -> None:
        self._fetch = fetch

    @functools.cached_property
    def layer(self) -> keras.Layer:
        with tf.init_scope():  # The first use may be inside a graph.
            return self._fetch()

    def restore(self, stored: StoredBackbone) -> None:
        """Takes an export's copy, so that nothing is fetched."""
        layer_class = keras.saving.get_registered_object(stored.layer["class"])
        if not (isinstance(layer_class, type) and issubclass(layer_class, keras.Layer)):
            raise UserError(f"The backbone {stored.layer['class']} is unknown. Upgrade Objectwise.")
        self.layer = layer_class(**stored.layer["arguments"], dtype="float32")
        self.layer.build((None, None, None, 3))
        self.layer.set_weights(stored.weights)


def backbone_of(model: keras.Model) -> Backbone | None:
    return next((value for value in vars(model).values() if isinstance(value, Backbone)), None)
