"""Keras masks, which mark the padding of a set. A layer honours each one that it is given, or refuses it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from keras import ops, tree

from objectwise.layers.arguments import LayerT
from objectwise.layers.common import Tensor


def takes_masks(*honoured: str) -> Callable[[type[LayerT]], type[LayerT]]:
    """Decorates a layer, so that it refuses a mask on any input but the `honoured` ones.

    Keras hands over a mask as `mask` if a call has one tensor, and otherwise as `INPUT_mask`, but only if `call` has
    that argument. This adds them all. `call` gets those that it names itself as `INPUT_mask`, in either case.
    """

    def decorate(cls: type[LayerT]) -> type[LayerT]:
        signature = inspect.signature(cls.call)
        inputs = [name for name in list(signature.parameters)[1:] if name != "training" and not name.endswith("_mask")]
        named = {f"{name}_mask" for name in inputs} & signature.parameters.keys()

        def checked(method: Callable[..., Any], wanted: set[str]) -> Any:
            @functools.wraps(method)
            def with_masks(self: LayerT, *args: Any, mask: Tensor = None, **kwargs: Any) -> Any:
                if mask is not None:
                    kwargs[f"{inputs[0]}_mask"] = mask
                for name in inputs:
                    given = kwargs.pop(f"{name}_mask", None)
                    # `TimeDistributed` masks whole examples, which changes nothing for the others.
                    if not any(x is not None and len(x.shape) > 1 for x in tree.flatten(given)):
                        continue
                    if name not in honoured:
                        raise ValueError(_refusal(type(self).__name__, name, honoured))
                    if f"{name}_mask" in wanted:
                        kwargs[f"{name}_mask"] = ops.cast(given, "bool")
                return method(self, *args, **kwargs)

            return with_masks

        added = [x for x in ("mask", *(f"{name}_mask" for name in inputs)) if x not in named]
        parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in added]
        cls.call, cls.compute_output_spec = checked(cls.call, named), checked(cls.compute_output_spec, set())
        cls.call.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *parameters])
        return cls

    return decorate


refuses_masks = takes_masks()


def without_masked(values: Tensor, mask: Tensor | None, fill: float = 0.0) -> Tensor:
    """Returns `values` [B,N,...] with `fill` wherever `mask` [B,N] is false."""
    if mask is None:
        return values
    return ops.where(mask[(..., *[None] * (len(values.shape) - 2))], values, ops.cast(fill, values.dtype))


def canvas_mask(mask: Tensor | None, image_size: tuple[int, int]) -> Tensor | None:
    """Returns the mask [B,K,height,width] of the canvases on which slots with `mask` [B,K] are drawn."""
    return None if mask is None else ops.logical_and(mask[:, :, None, None], ops.ones(image_size, "bool"))


def _refusal(layer: str, name: str, honoured: tuple[str, ...]) -> str:
    others = f" It takes one only on {' and '.join(f'`{x}`' for x in honoured)}." if honoured else ""
    return (
        f"{layer} cannot honour the Keras mask on `{name}`, and would take the padding for data.{others} "
        f"Give it `{name}` with no padding, and with no `Masking` layer before it."
    )
