"""Gives a `Config` the arguments of a model's constructor as its settings."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from objectwise.runner import constructors

if TYPE_CHECKING:
    from objectwise.models import Model


class ModelConfig:
    """The first base of an app's `Config`, which names a `model` and so becomes a frozen dataclass of its settings.

    The model's settings are those arguments of its constructor whose default is a bool, a number or a string. Their
    meanings are the `Args:` of its docstring. A field that the `Config` declares or inherits keeps its own default.

    Args:
        model: the model's class, as "module:Class". A subclass that names none has its base's, and is decorated as
            a dataclass like any other `Config`.
        parts: further classes whose arguments are settings. `make_model` must then put the model together.
        without: arguments that are no settings.

    Example:
        >>> from objectwise.runner import ImageConfig
        >>> class MonetConfig(ModelConfig, ImageConfig, model="objectwise.models:Monet"):
        ...     pass
        >>> MonetConfig(steps=10).num_slots
        5
    """

    model_settings: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # Their names, for the model and then for each part.

    def __init_subclass__(cls, model: str = "", parts: Sequence[str] = (), without: Collection[str] = ()) -> None:
        super().__init_subclass__()
        if model:
            defaults = {name: constructors.defaults(name, without=("seed", *without)) for name in (model, *parts)}
            cls.model_settings = {name: tuple(settings) for name, settings in defaults.items()}
            for settings in defaults.values():
                _add_fields(cls, settings)
            dataclasses.dataclass(frozen=True)(cls)

    if TYPE_CHECKING:  # A type checker cannot see the fields.

        def __init__(self, **settings: Any) -> None: ...

        def __getattr__(self, name: str) -> Any: ...

    def model_arguments(self, part: str = "") -> dict[str, Any]:
        """Returns the settings that the model's constructor takes, or that of one of its `parts`."""
        return {name: getattr(self, name) for name in self.model_settings[part or self._model_name()]}

    def make_model(self, **keras_arguments: Any) -> "Model":
        return pkgutil.resolve_name(self._model_name())(**self.model_arguments(), **keras_arguments)

    def _model_name(self) -> str:
        return next(iter(self.model_settings))


def _add_fields(config_class: type, defaults: Mapping[str, Any]) -> None:
    declared = inspect.get_annotations(config_class)
    bases = [base for base in config_class.__bases__ if dataclasses.is_dataclass(base)]
    inherited = {field.name for base in bases for field in dataclasses.fields(base)}
    new = {name: default for name, default in defaults.items() if name not in declared and name not in inherited}
    config_class.__annotations__ = declared | {name: type(default) for name, default in new.items()}
    for name, default in new.items():
        setattr(config_class, name, default)
