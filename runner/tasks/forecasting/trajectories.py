"""Several futures for each track."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.readers import sources
from objectwise.models import Model
from objectwise.runner.reporting import drawing, predicting, report
from objectwise.runner.reporting.drawn_result import DrawnResult
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.forecasting import _tracks, displacement
from objectwise.runner.tasks.forecasting.settings import TrajectoryConfig
from objectwise.runner.tracing import run_traced

_BATCH_SIZE = 512
_FUTURES = "futures.jsonl"


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Futures(DrawnResult):
    """Where one track may go.

    Attributes:
        futures: [N,T,2], from the one that adds most to their variety.
        distinct: [N], true for those that differ enough from all before them.
    """

    futures: np.ndarray
    distinct: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return {"futures": self.futures.astype(float).round(2).tolist(), "distinct": self.distinct.tolist()}

    def _summary(self) -> str:
        return f"{len(self.futures)} futures, {self.distinct.sum()} of them distinct"


class Trajectories(Task[Model, TrajectoryConfig]):
    """For a model that maps a `past` to `futures` and `distinct`, and can `sample` futures at random."""

    input_keys: tuple[str, ...] = ("past", "future")

    def open(self, path: Path, training: bool, config: TrajectoryConfig) -> Source:
        found = _tracks.windows(path, training, config)
        _refuse_maps(config)
        return sources.from_examples(lambda: found)

    def adapt(self, config: TrajectoryConfig, source: Source) -> TrajectoryConfig:
        found = self._stacked([item.load() for item in source()], config)
        speed, heading = displacement.tuned_noise(found["past"], found["future"], vars(config)["samples"])
        reach = float(f"{np.linalg.norm(found['future'][:, -1] - found['past'][:, -1], axis=-1).mean():.3g}")
        return config.replaced(speed_noise=speed, heading_noise=heading, unit=config.unit or reach or 1.0)

    def input_shape(self, config: TrajectoryConfig) -> tuple[int, ...]:
        return config.past_steps, 2

    def model_inputs(self, example: Example, config: TrajectoryConfig) -> Example:
        if (len(example["past"]), len(example["future"])) != (config.past_steps, config.future_steps):
            known = f"past_steps={len(example['past'])} and future_steps={len(example['future'])}"
            raise UserError(f"The data set {config.dataset} needs the settings {known}.")
        return {key: example[key] for key in (*self.input_keys, *["obstacles"] * bool(config.map_filters))}

    def training_inputs(self, source: Source, config: TrajectoryConfig) -> Iterator[Example]:
        for example in super().training_inputs(source, config):
            yield example
            if config.mirrored and not config.map_filters:
                whole = np.concatenate([example["past"], example["future"]])
                for order, signs in list(itertools.product((1, -1), ((1, 1), (-1, 1))))[1:]:
                    other = whole[::order] * np.array(signs, np.float32)
                    yield {"past": other[: config.past_steps], "future": other[config.past_steps :]}

    def review(self, model: Model, examples: Sequence[Example], config: TrajectoryConfig) -> Review:
        found = self._stacked(examples, config)
        outputs = _forecast(model, found)
        tiles = [
            {"": _drawn(found["past"][i], outputs["futures"][i], found["future"][i], _map_of(examples[i]))}
            for i in range(min(len(examples), 4))
        ]
        groups = displacement.neighbours(found["past"], config.grouping)
        return Review(displacement.errors(outputs["futures"], found["future"], groups), drawing.sheet(tiles), [])

    def evaluate(self, model: Model, source: Source, config: TrajectoryConfig) -> dict[str, Any]:
        examples = list(loaded(source))
        found = self._stacked(examples, config)
        outputs, groups = _forecast(model, found), displacement.neighbours(found["past"], config.grouping)
        noise = (config.speed_noise, config.heading_noise)
        rivals = {
            "": outputs["futures"],
            "vae_": _forecast(model, found, at_random=True)["futures"],
            "constant_velocity_": displacement.constant_velocity(found["past"], outputs["futures"].shape, *noise),
        }
        scores: dict[str, Any] = {}
        for prefix, futures in rivals.items():
            own = displacement.errors(futures, found["future"], groups)
            if "route" in examples[0] and not prefix.startswith("constant"):
                routes = np.array([example["route"] for example in examples])
                own["all_routes"] = displacement.share_with_all_routes(futures, found["future"], routes)
            scores |= {prefix + key: value for key, value in own.items()}
        return scores | {"examples": len(examples)}

    def results(
        self, model: Model, tagged: Iterable[tuple[Tag, Example]], config: TrajectoryConfig
    ) -> Iterator[tuple[Tag, Futures]]:
        _refuse_maps(config)
        for tag, example in tagged:
            if len(example["past"]) < config.past_steps:
                raise UserError(f"{tag}: has {len(example['past'])} positions. Give at least {config.past_steps}.")
            yield tag, _futures(model, example["past"][None, -config.past_steps :])[0]

    def predict(self, model: Model, path: Paths, output: Path, config: TrajectoryConfig, title: str) -> list[str]:
        scene = Path(config.scene).expanduser() if config.scene else None
        if scene and not scene.exists():
            raise UserError(f"--config.scene={scene}: no such file or folder. Give a picture or a video.")
        found = [x for one in predicting.each_of(path) for x in _tracks.recordings(one, config.reading)]
        _refuse_maps(config)
        inputs = itertools.chain(predicting.input_paths(path), predicting.input_paths(scene))
        with Outputs(output, title, (_FUTURES,), inputs) as outputs:
            for recording in found:
                _write(model, recording._replace(scene=scene or recording.scene), config, outputs)
            outputs.describe_figures("Futures", f"The past is blue, and the futures are red. {_FUTURES} holds all.")
        return outputs.failures

    def _stacked(self, examples: Sequence[Example], config: TrajectoryConfig) -> Example:
        inputs = [self.model_inputs(example, config) for example in examples]
        return {key: np.stack([x[key] for x in inputs]) for key in inputs[0]}


def _refuse_maps(config: TrajectoryConfig) -> None:
    if config.map_filters:
        raise UserError(
            "This model reads a map of its own crossroads, which your tracks do not have. Train one on them with "
            "`objectwise dsf train --data=PATH --run_dir=RUN`, which takes about a minute."
        )


@functools.lru_cache(maxsize=4)  # A new function would be traced anew.
def _forecaster(model: Model, keys: tuple[str, ...], at_random: bool) -> Callable[..., dict[str, Any]]:
    def forecast(seed: Any, *arrays: Any) -> dict[str, Any]:
        given = dict(zip(keys, arrays, strict=True))
        return model.sample(seed, **given) if at_random else model(given)

    return forecast


def _forecast(model: Model, inputs: Example, at_random: bool = False) -> Example:
    """`at_random`, the latents come from the prior."""
    keys, parts = tuple(key for key in ("past", "obstacles") if key in inputs), []
    for start in range(0, len(inputs["past"]), _BATCH_SIZE):
        arrays = [inputs[key][start : start + _BATCH_SIZE] for key in keys]
        seeds = start + np.arange(len(arrays[0]), dtype=np.int32)
        parts.append(run_traced(_forecaster(model, keys, at_random), seeds, *arrays))
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _futures(model: Model, pasts: np.ndarray) -> list[Futures]:
    found = _forecast(model, {"past": pasts})
    return [
        Futures(futures=futures, distinct=distinct > 0, _draw=functools.partial(_drawn, past, futures, None, None))
        for past, futures, distinct in zip(pasts, found["futures"], found["distinct"], strict=True)
    ]


def _write(model: Model, recording: _tracks.Recording, config: TrajectoryConfig, outputs: Outputs) -> None:
    last = {x.identity: x for x in _tracks.stretches(recording, range(config.from_frame or 2**31))}
    ends = {key: x.first_frame + len(x.places) for key, x in last.items()}
    current = [x for key, x in last.items() if config.from_frame in (0, ends[key])]
    tracks = [x for x in current if len(x.places) >= config.past_steps]
    if not tracks:
        where = f" up to frame {config.from_frame}" if config.from_frame else " at its end"
        outputs.failures.append(f"{recording.name}: no track has {config.past_steps} frames in a row{where}.")
        return
    if short := len(current) - len(tracks):
        outputs.warn(
            f"{recording.name}: {short} tracks are left out, as they lack {config.past_steps} frames in a row."
        )
    pasts = np.stack([x.places[-config.past_steps :] for x in tracks])
    found = _futures(model, pasts)
    for track, result in zip(tracks, found, strict=True):
        row = {"name": recording.name, "identity": track.identity, "frame": ends[track.identity]}
        outputs.write_row(_FUTURES, row | result.to_dict())
    shown = list(enumerate(tracks))[: predicting.SHOWN - len(outputs.figures)]
    wanted = {ends[track.identity] - 1 for _, track in shown}
    frames = dict(_tracks.scenes(recording.scene, wanted, config.reading)) if recording.scene and wanted else {}
    for index, track in shown:
        frame = frames.get(ends[track.identity] - 1)
        ground = None if frame is None else (frame, (0, frame.shape[1], frame.shape[0], 0))
        caption = f"{recording.name}: identity {track.identity}, from frame {ends[track.identity]}"
        outputs.figures.append(report.Figure(caption, {"": _drawn(pasts[index], found[index].futures, None, ground)}))


def _map_of(example: Example) -> tuple[np.ndarray, tuple[float, ...]] | None:
    if "obstacles" not in example:
        return None
    x, y = example["past"][-1]
    return np.repeat(1 - 0.25 * example["obstacles"], 3, axis=-1), (x - 2, x + 2, y + 2, y - 2)


def _drawn(past: np.ndarray, futures: np.ndarray, truth: np.ndarray | None, ground: Any) -> np.ndarray:
    """`ground` is a picture with its left, right, bottom and top."""
    plot = drawing.Plot(inches=(3, 3))
    axes = plot.axes[0, 0]
    if ground is not None:
        axes.imshow(ground[0], "gray", extent=ground[1])
    for future in futures:
        axes.plot(*np.vstack([past[-1:], future]).T, color="tab:red", linewidth=1.2)
    if truth is not None:
        axes.plot(*np.vstack([past[-1:], truth]).T, "k--")
    axes.plot(*past.T, ".-", color="tab:blue")
    (x, y), reach = past[-1], 1.4 * max(abs(np.vstack([past, *futures]) - past[-1]).max(), 1e-3)
    reach = reach if ground is None else max(reach, abs(ground[1][1] - ground[1][0]) / 8)
    axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), aspect="equal")
    return plot.pixels()
