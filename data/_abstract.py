"""Abstract base classes whose users' subclasses may leave methods out, as they could in version 1."""

import abc
import functools
from collections.abc import Callable
from typing import Any, NoReturn


class LenientAbc(abc.ABCMeta):
    """Our own classes must define every abstract method. A user's is refused only when it calls one that it lacks."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **kwargs: Any) -> "LenientAbc":
        owed = {key: _refusing(value) for key, value in namespace.items() if _is_ours_and_abstract(value)}
        made = super().__new__(cls, name, bases, namespace | owed, **kwargs)
        if not _is_ours(made):
            kept = (key for key in made.__abstractmethods__ if not _is_ours_and_abstract(getattr(made, key)))
            made.__abstractmethods__ = frozenset(kept)
        return made


def _is_ours(thing: Any) -> bool:
    return getattr(thing, "__module__", "").partition(".")[0] == "objectwise"


def _is_ours_and_abstract(value: Any) -> bool:
    return getattr(value, "__isabstractmethod__", False) and _is_ours(value)


def _refusing(method: Callable[..., Any]) -> Callable[..., NoReturn]:
    @functools.wraps(method)
    def refuse(self: object, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} must define {method.__name__}. {method.__doc__}")

    return refuse
