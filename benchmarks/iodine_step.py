"""Times IODINE's training step beside its plain formulation and a matrix product, and measures its memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from absl import app, flags

from objectwise.apps import iodine
from objectwise.runner.startup import start_tensorflow

from . import measure

_BATCH = flags.DEFINE_integer("batch_size", 4, "The preset's 256 would need a GPU's memory.", lower_bound=1)
_ONLY = flags.DEFINE_enum("only", None, ["speed", "share", "memory"], "Run one part.")
_VARIANT = flags.DEFINE_string("variant", None, "Set for the processes that measure one variant each.")
_FLOOR = 1.5
_SIDE = 2048  # Of the matrices.
_SHARE_FLOOR = 0.55  # Of the GFLOP/s of the machine's fastest matrix product.
_SHARE_STEP = {"kernel_size": 3, "latent_size": 64, "batch_size": 8, "xla": False, "repeats": 8}
_ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": "1"}
_STEPS = {
    "plain: tiled input, no XLA, default settings": {"split_first_layer": False, "xla": False, "tuned": False},
    "with XLA": {"split_first_layer": False, "tuned": False},
    "and memory kept between steps": {"split_first_layer": False},
    "and the first layer split, as `train` runs": {},
}


def _seconds(functions: list[Callable[[], Any]], repeats: int) -> np.ndarray:
    """Returns each one's median processor time. They take turns, so that a busy machine slows all alike."""

    def timed(function: Callable[[], Any]) -> float:
        began = time.process_time()
        function()
        return time.process_time() - began

    return np.median([[timed(function) for function in functions] for _ in range(1 + repeats)][1:], axis=0)


def _operations(model: Any) -> float:
    """Returns the multiplications and additions of the convolutions, for one example."""
    height, width, _ = model.image_shape
    painted = model.painter.stack[model.split_first_layer :]
    decoder = height * width * sum(layer.kernel.numpy().size for layer in painted)
    refiner = 0
    for layer in model.refiner.stack[: model.refiner_convolutions]:
        height, width = -(-height // 2), -(-width // 2)
        refiner += height * width * layer.kernel.numpy().size
    # Training passes a layer once forwards and twice backwards. Each iteration also goes back through the decoder.
    return 2 * model.num_slots * ((4 * model.iterations + 3) * decoder + 3 * model.iterations * refiner)


def _measure(xla: bool = True, tuned: bool = True, repeats: int = 4, **settings: Any) -> dict[str, float]:
    if tuned:
        start_tensorflow()
    import tensorflow as tf

    from objectwise.models.core.noise import draw_noise
    from objectwise.runner.training.stepper import Stepper

    settings.setdefault("batch_size", _BATCH.value)
    config: Any = iodine.APP.presets["tetrominoes_paper"].replaced(**settings)
    model, shape = config.make_model(), (config.batch_size, config.image_height, config.image_width, config.channels)
    model.build(shape)
    noise = draw_noise(model.noise_spec({}), config.batch_size, tf.constant([0, 0]))
    inputs = {"batch": {"image": tf.random.uniform(shape)}, "noise": noise, "weight": tf.fill(shape[:1], 1 / shape[0])}
    stepper, inputs = (
        Stepper(model, config, tf.distribute.get_strategy()),
        tf.nest.map_structure(lambda x: x[None], inputs),
    )
    stepper.xla = xla
    stepper.step(inputs, 0)
    peak = tf.config.experimental.get_memory_info("CPU:0")["peak"] / 1e6 if tuned else 0.0  # Only its allocator counts.
    matrix = tf.random.normal((_SIDE, _SIDE))
    array = matrix.numpy()
    step, *products = _seconds(
        [lambda: stepper.step(inputs, 0), lambda: matrix @ matrix, lambda: array @ array], repeats
    )
    rate, product = config.batch_size / step, 2 * _SIDE**3 / min(products)
    return {"rate": rate, "reached": rate * _operations(model) / 1e9, "product": product / 1e9, "peak": peak}


def _in_own_process(onednn: bool | None = None, **variant: Any) -> dict[str, float]:
    """TensorFlow reads its settings once, as it starts."""
    command = [sys.executable, "-m", __spec__.name, f"--batch_size={_BATCH.value}", f"--variant={json.dumps(variant)}"]
    defaults = {key: value for key, value in os.environ.items() if not key.startswith(("TF_", "XLA_"))}
    chosen = {} if onednn is None else {"TF_ENABLE_ONEDNN_OPTS": str(int(onednn))}
    done = subprocess.run(command, env=defaults | _ONE_THREAD | chosen, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def _memory() -> None:
    measure.print_heading("iterations", "peak MB", "with `rematerialize`")
    for count in (2, 8):
        peaks = (_in_own_process(iterations=count, rematerialize=on, repeats=1)["peak"] for on in (False, True))
        measure.print_row(count, *(f"{peak:.0f}" for peak in peaks))


def _speed() -> None:
    measure.print_heading("step", "examples/s", "times the plain", "GFLOP/s", "a 2048² matrix product's")
    rates = []
    for name, variant in _STEPS.items():
        found = _in_own_process(**variant)
        rates.append(found["rate"])
        speeds = (f"{found[key]:.0f}" for key in ("reached", "product"))
        measure.print_row(name, f"{rates[-1]:.2f}", f"{rates[-1] / rates[0]:.2f}", *speeds)
    if rates[-1] < _FLOOR * rates[0]:
        raise SystemExit(f"The step is less than {_FLOOR} times as fast as the plain one.")


def _share() -> None:
    """The best product is TensorFlow's, with oneDNN or without, or NumPy's."""
    found = {onednn: _in_own_process(onednn, **_SHARE_STEP) for onednn in (False, True)}
    best = max(one["product"] for one in found.values())
    measure.print_heading("step without XLA", "examples/s", "GFLOP/s", "the best matrix product's", "share")
    for onednn, one in found.items():
        figures = f"{one['rate']:.2f}", f"{one['reached']:.0f}", f"{best:.0f}", f"{one['reached'] / best:.0%}"
        measure.print_row("with oneDNN" if onednn else "without oneDNN", *figures)
    if max(one["reached"] for one in found.values()) < _SHARE_FLOOR * best:
        raise SystemExit(f"The step reaches less than {_SHARE_FLOOR:.0%} of the matrix product's speed.")


def main(_: list[str]) -> None:
    if _VARIANT.value:
        print(json.dumps(_measure(**json.loads(_VARIANT.value))))
        return
    for name, part in {"memory": _memory, "speed": _speed, "share": _share}.items():
        if _ONLY.value in (None, name):
            part()
            print()


if __name__ == "__main__":
    app.run(main)
