"""Object-centric learning for TensorFlow and Keras 3. Importing this package does not import TensorFlow.

model = objectwise.load()
result = model("kitchen.jpg")
result.plot()
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from objectwise.api import load, train

__all__ = ["__version__", "load", "train"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name in ("load", "train"):
        return getattr(importlib.import_module("objectwise.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
