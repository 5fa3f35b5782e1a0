"""A model as plain data: how to construct it, and its weights by name. Run folders and exports both hold one."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from objectwise.data.errors import UserError
from objectwise.models import Model
from objectwise.models.core.pretrained import StoredBackbone, backbone_of

RECORD_KEYS = ("app", "preset", "config", "model", "input_shape")


def named_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """Returns the weights by their path below the model, but for those of its metrics."""
    of_metrics = {id(variable) for variable in model.metrics_variables}
    weights = [variable for variable in model.weights if id(variable) not in of_metrics]
    named = {variable.path.removeprefix(f"{model.name}/"): variable for variable in weights}
    if len(named) < len(weights):
        raise ValueError(f"Two weights of {model.name} share a path. Give each of its layers a name of its own.")
    return named


def describe(model: keras.Layer) -> dict[str, Any]:
    """Returns the class and arguments of a model, without its precision: it is always rebuilt in float32."""
    arguments = {name: value for name, value in model.get_config().items() if name != "dtype"}
    description = {"class": keras.saving.get_registered_name(type(model)), "arguments": arguments}
    if backbone := backbone_of(model):
        description["backbone_digest"] = backbone.digest
    return description


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """`record` has the `RECORD_KEYS`, and `origin` is the folder to name in errors."""

    origin: Path
    record: Mapping[str, Any]
    weights: Mapping[str, np.ndarray]
    backbone: StoredBackbone | None = None  # Only exports hold one.

    def rebuild(self, **arguments: Any) -> Model:
        # Only classes that the running program registered can be named, so a file cannot make it import code.
        model_class = keras.saving.get_registered_object(self.record["model"]["class"])
        if not (isinstance(model_class, type) and issubclass(model_class, Model)):
            raise UserError(f"{self.origin}: its model {self.record['model']['class']} is unknown. Upgrade Objectwise.")
        model = model_class(**self.record["model"]["arguments"] | {"dtype": "float32"} | arguments)
        model.build((None, *self.record["input_shape"]))
        self.copy_to(model)
        return model

    def copy_to(self, model: Model) -> None:
        if backbone := backbone_of(model):
            backbone.fitted_to = self.record["model"].get("backbone_digest")
            if self.backbone:
                backbone.restore(self.backbone)
        variables = named_weights(model)
        for name in sorted(variables.keys() | self.weights.keys()):
            stored, wanted = (tuple(x[name].shape) if name in x else "absent" for x in (self.weights, variables))
            if stored != wanted:
                raise UserError(
                    f"{self.origin}: its weight {name} is {stored}, where this configuration needs {wanted}. "
                    "Keep the preset and the sizes that it was trained with."
                )
        for name, variable in variables.items():
            variable.assign(self.weights[name])
