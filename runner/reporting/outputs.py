"""What every `predict` does with its folder: claim it, clear earlier results, write rows, and report last."""

import collections
import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

from absl import logging
from PIL import Image

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.runner.reporting import output_folder, predicting, report
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.reporting.results import Result

_Frame = TypeVar("_Frame")
_ResultT = TypeVar("_ResultT", bound=Result)
_NAMED = 3  # How many inputs a warning names.


class Outputs:
    """The folder of one prediction. Use it in a `with` block, which ends by writing `report.html`.

    Args:
        folder: `--output`.
        title: of the report.
        names: the files and folders that will be written in it, beside the report.
        inputs: what must not be overwritten, such as `predicting.input_paths(path)`.

    Attributes:
        failures: a message for each input that could not be done.
        figures: the first few examples. Add one only if the report `has_room`.
        sections: of the report, which the block must set.
    """

    def __init__(self, folder: Path, title: str, names: Sequence[str], inputs: Iterable[Path]) -> None:
        output_folder.claim_for_results(folder, (*names, "report.html"), inputs)
        self.folder, self.title = folder, title
        self.failures: list[str] = []
        self.warnings: list[str] = []
        self.figures: list[report.Figure] = []
        self.sections: list[report.Section] = []
        self._doubts: dict[str, list[str]] = collections.defaultdict(list)
        self._open = contextlib.ExitStack()
        self._files = {name: self._start(name) for name in names if name.endswith((".jsonl", ".csv", "coco.json"))}

    def _start(self, name: str) -> IO[bytes]:
        return self._open.enter_context(files.whole_file(self.folder / name))

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)
        if error[0] is None:
            for warning, names in self._doubts.items():
                more = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
                self.warn(f"{', '.join(names[:_NAMED])}{more}: {warning}")
            notes = [report.Section("Warning", warning, []) for warning in self.warnings]
            report.write(self.folder / "report.html", self.title, [*notes, *self.sections], self.failures)

    def readable(self, source: Source) -> Iterator[tuple[Item, Example]]:
        """Yields the examples that load. The others become failures."""
        return predicting.readable(source, self.failures)

    def until_broken(self, frames: Iterable[_Frame], video_name: str) -> Iterator[_Frame]:
        """Yields a video's results. If it breaks off, that is a failure, and its earlier frames still count."""
        try:
            yield from progress_bar(frames, desc=video_name, unit=" frames", delay=2)
        except UserError as error:
            self.failures.append(str(error))

    def write(self, name: str, content: bytes) -> None:
        """Adds to one of the `.jsonl` or `.csv` files, or to `coco.json`."""
        self._files[name].write(content)

    def write_row(self, name: str, row: Mapping[str, Any]) -> None:
        self.write(name, json.dumps(row).encode() + b"\n")

    def save_picture(self, name: str, picture: Image.Image, item: Item) -> bool:
        """Writes an item's PNG. Returns false, with a failure, if its name cannot be written."""
        return predicting.saved(picture, self.folder / name, item, self.failures)

    def warn(self, warning: str) -> None:
        """Tells the user in the terminal and at the top of the report, once."""
        if warning not in self.warnings:
            self.warnings.append(warning)
            logging.warning(warning)

    def doubt(self, name: str, warnings: Iterable[str]) -> None:
        """Takes one input's warnings. Each is given once at the end, with the inputs that it is about."""
        for warning in warnings:
            self._doubts[warning].append(name)

    def doubting(self, video_name: str, results: Iterable[_ResultT]) -> Iterator[_ResultT]:
        """Yields a video's results, and takes the warnings that hold for most of its frames."""
        counts, length = collections.Counter[str](), 0
        for result in results:
            counts.update(result.warnings)
            length += 1
            yield result
        self.doubt(video_name, [warning for warning, count in counts.items() if 2 * count > length])

    @property
    def has_room(self) -> bool:
        return len(self.figures) < predicting.SHOWN

    def describe_figures(self, heading: str, text: str) -> None:
        self.sections.append(report.Section(heading, text, self.figures))
