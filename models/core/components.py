"""Parts that are passed to a model to choose a variant of it."""

import abc
from typing import Any, Self


class Component(abc.ABC):  # noqa: B024 (each kind of component names its own abstract methods)
    """A variant of one step of a model. It has no weights: its methods are given the model, which owns them all.

    To store a model with a component of your own, decorate its class with `keras.saving.register_keras_serializable`.
    """

    def get_config(self) -> dict[str, Any]:
        """Returns the constructor's arguments."""
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
