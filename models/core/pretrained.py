"""Holds a pretrained network outside a model's own weights, so that checkpoints and shipped models stay small."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from objectwise.data.errors import UserError
from objectwise.models.core.base import Model

_ACCEPTED_VARIABLE = "OBJECTWISE_ACCEPT_BACKBONE"  # The digest of one backbone that may stand in for a model's own.


class StoredBackbone(NamedTuple):
    """A backbone as an export holds it. `layer` has the `class` and `arguments` of a layer that takes RGB images."""

    layer: Mapping[str, Any]
    weights: Sequence[np.ndarray]


class Fetched(NamedTuple):
    layer: keras.Layer
    digest: str | None  # Of its published weights. Some exports do not state it.


class Backbone:
    """A frozen layer that `fetch` gives for `source` at its first use. Keras does not track it; only exports store it.

    Attributes:
        fitted_to: the digest of the backbone that the model's weights were learned on, if known. Another is refused.
    """

    def __init__(self, source: str, fetch: Callable[[str], Fetched]) -> None:
        self.source, self._fetch = source, fetch
        self.fitted_to: str | None = None

    @functools.cached_property
    def _fetched(self) -> Fetched:
        with tf.init_scope():  # The first use may be inside a graph.
            return self._fetch(self.source)

    @property
    def layer(self) -> keras.Layer:
        self._check()
        return self._fetched.layer

    @property
    def digest(self) -> str | None:
        """What a stored model records, to be its `fitted_to`."""
        return self.fitted_to or self._fetched.digest

    def _check(self) -> None:
        if self.fitted_to and self._fetched.digest not in (self.fitted_to, os.environ.get(_ACCEPTED_VARIABLE, "")):
            raise UserError(
                f"{self.source}: is not the backbone that this model was fitted to: its weights have the digest "
                f"{self._fetched.digest}, not {self.fitted_to}. Give that one, or a fresh download of it, or train a "
                f"model on this one. To use it all the same, set {_ACCEPTED_VARIABLE}={self._fetched.digest}."
            )

    def restore(self, stored: StoredBackbone) -> None:
        """Takes an export's copy, so that nothing is fetched."""
        layer_class = keras.saving.get_registered_object(stored.layer["class"])
        if not (isinstance(layer_class, type) and issubclass(layer_class, keras.Layer)):
            raise UserError(f"The backbone {stored.layer['class']} is unknown. Upgrade Objectwise.")
        layer = layer_class(**stored.layer["arguments"], dtype="float32")
        layer.build((None, None, None, 3))
        layer.set_weights(stored.weights)
        self._fetched = Fetched(layer, self.fitted_to)


def backbone_of(model: keras.Layer) -> Backbone | None:
    return next((value for value in vars(model).values() if isinstance(value, Backbone)), None)


class NotesBackbone(Model):
    """For a model with a `Backbone`: its `.keras` file says which one it was fitted to."""

    def get_build_config(self) -> dict[str, Any] | None:
        config, backbone = super().get_build_config(), backbone_of(self)
        return config | {"backbone_digest": backbone.digest} if config and backbone else config

    def build_from_config(self, config: dict[str, Any]) -> None:
        if backbone := backbone_of(self):
            backbone.fitted_to = config.get("backbone_digest")
        super().build_from_config(config)
