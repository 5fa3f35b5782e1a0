"""The density of numbers, as a mixture of clusters."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.readers import text
from objectwise.models import LatentModel
from objectwise.runner.reporting import drawing, report
from objectwise.runner.reporting.predicting import rounded
from objectwise.runner.tasks.density.settings import NumberConfig
from objectwise.runner.tasks.density.task import Density, Explained
from objectwise.runner.tracing import run_traced


class NumberDensity(Density[NumberConfig]):
    """For a model that maps `value` to `cluster`, `prior` and `posterior`, and has `lowest` and `highest`."""

    input_keys = ("value",)

    def open(self, path: Path, training: bool, config: NumberConfig) -> Source:
        return text.numbers(path)

    def adapt(self, config: NumberConfig, source: Source) -> NumberConfig:
        if config.lowest != config.highest:
            return config
        lowest, highest = math.inf, -math.inf
        for item in source():
            value = float(item.load()["value"][0])
            lowest, highest = min(lowest, value), max(highest, value)
        if lowest == highest:
            raise UserError(f"--data: every number is {lowest:g}. Set --config.lowest and --config.highest about it.")
        return config.replaced(lowest=lowest, highest=highest)

    def input_shape(self, config: NumberConfig) -> tuple[int, ...]:
        return (1,)

    def model_inputs(self, example: Example, config: NumberConfig) -> Example:
        return {"value": example["value"]}

    def own_scores(self, model: LatentModel, inputs: np.ndarray, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        outputs = run_traced(model, inputs)
        return {"exact_log_likelihood": outputs["log_likelihood"]} | {
            f"{key}_distance": np.linalg.norm(outputs[key] - [example[key] for example in examples], axis=1)
            for key in ("prior", "posterior")
            if key in examples[0] and examples[0][key].shape == outputs[key].shape[1:]
        }

    def describe(self, model: LatentModel, result: Explained) -> dict[str, Any]:
        found = {"cluster": int(result.outputs["cluster"]), "posterior": rounded(result.outputs["posterior"])}
        return {"value": float(str(result.inputs[0]))} | found

    def picture(self, model: LatentModel, results: Sequence[Explained]) -> np.ndarray:
        margin = 0.05 * (model.highest - model.lowest)
        values = np.linspace(model.lowest - margin, model.highest + margin, 400, dtype=np.float32)
        outputs, plot = run_traced(model, values[:, None]), drawing.Plot(1, 3)
        weights, density, inference = plot.axes[0]
        clusters = len(outputs["prior"][0])
        weights.bar(range(clusters), outputs["prior"][0])
        weights.set(title="learned weights", xlabel="cluster")
        density.plot(values, np.exp(outputs["log_likelihood"]))
        density.plot([result.inputs[0] for result in results], [0] * len(results), "k|")
        density.set(title="density, and the first values", xlabel="value")
        extent = (values[0], values[-1], -0.5, clusters - 0.5)
        inference.imshow(outputs["posterior"].T, "Blues", aspect="auto", origin="lower", extent=extent, vmin=0, vmax=1)
        inference.set(title="q(cluster | value)", xlabel="value", ylabel="cluster")
        return plot.pixels()

    def sections(self, model: LatentModel, results: Sequence[Explained]) -> list[report.Section]:
        rows = [
            (x.name, f"{x.inputs[0]:g}", x.outputs["cluster"], f"{x.outputs['posterior'].max():.2f}") for x in results
        ]
        table = [("where", "value", "cluster", "its probability"), *rows]
        return [
            report.Section("The mixture", "", [report.Figure("", {"": self.picture(model, results)})]),
            report.Section("Numbers", f"{len(results)} are shown; results.jsonl holds all.", [], table),
        ]
