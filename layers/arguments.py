"""Makes a constructor the one declaration of its class's settings."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import keras

LayerT = TypeVar("LayerT", bound=keras.Layer)


def stores_arguments(cls: type[LayerT]) -> type[LayerT]:
    """Decorates a layer or a model, so that it needs neither `self.x = x` nor a `get_config`.

    Each named argument becomes an attribute before the constructor runs, and `get_config` adds those attributes to the
    base class's. An argument that is a stored object's configuration, as a `.keras` file or an export gives it, is
    first turned back into that object. `trainable=False` also freezes the inner layers, which Keras would leave to
    train. A subclass is left alone unless it is decorated too.

    Example:
        >>> @stores_arguments
        ... class Scale(keras.Layer):
        ...     def __init__(self, factor: float = 2.0, **kwargs):
        ...         super().__init__(**kwargs)
        >>> Scale(3.0).factor, Scale().get_config()["factor"]
        (3.0, 2.0)
    """
    constructor, signature = cls.__init__, inspect.signature(cls.__init__)
    _, *parameters = signature.parameters.values()
    names = [x.name for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]

    @functools.wraps(constructor)
    def construct(self: LayerT, *args: Any, **kwargs: Any) -> None:
        call = signature.bind(self, *args, **kwargs)
        call.apply_defaults()
        for name in names:
            call.arguments[name] = _restored(call.arguments[name])
            setattr(self, name, call.arguments[name])
        constructor(*call.args, **call.kwargs)

    def get_config(self: LayerT) -> dict[str, Any]:
        own = {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in names}
        return super(cls, self).get_config() | own  # type: ignore[misc]

    construct.__signature__ = signature  # type: ignore[attr-defined]  # Keras does not follow `__wrapped__`.
    cls.__init__, cls.get_config = construct, get_config
    if "build" in vars(cls):
        cls.build = _freezing(cls.build)
    return cls


def _freezing(build: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(build)
    def build_and_freeze(self: keras.Layer, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        if not self.trainable:
            keras.Layer.trainable.fset(self, False)  # TensorFlow skips an assignment of the present value.

    return build_and_freeze


def _restored(value: Any) -> Any:
    if isinstance(value, dict) and "class_name" in value:
        return keras.saving.deserialize_keras_object(value)
    return value
