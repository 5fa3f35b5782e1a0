"""What every `predict` does with its folder: go on past bad inputs, write rows and pictures, and report last."""

import collections
import contextlib
import errno
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

from absl import logging
from PIL import Image

from objectwise.data.errors import UserError, some_of
from objectwise.data.example import Example, Item, Source
from objectwise.runner.reporting import predicting, report
from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.reporting.results import Result

_Frame = TypeVar("_Frame")
_ResultT = TypeVar("_ResultT", bound=Result)


class Outputs:
    """The folder of one prediction. Use it in a `with` block, which ends by writing `report.html`.

    The last prediction stays until then, and for good if the block fails. See `OutputFolder`.

    Args:
        folder: `--output`.
        title: of the report.
        names: the files and folders that will be written in it, beside the report.
        inputs: what must not be overwritten, such as `predicting.input_paths(path)`.
        later: more names, of files that only `files` writes.

    Attributes:
        files: writes any other file, in `with outputs.files.writing(name)`.
        failures: a message for each input that could not be done.
        skipped: the files among the inputs that are of another kind.
        figures: the first few examples. Add one only if the report `has_room`.
        sections: of the report, which the block must set.
    """

    def __init__(
        self, folder: Path, title: str, names: Sequence[str], inputs: Iterable[Path], later: Sequence[str] = ()
    ) -> None:
        self.files = OutputFolder(folder, (*names, *later, REPORT), inputs, supersedes="predict")
        self.folder, self.title = folder, title
        self.failures: list[str] = []
        self.skipped: list[str] = []
        self.warnings: list[str] = []
        self.figures: list[report.Figure] = []
        self.sections: list[report.Section] = []
        self._doubts: dict[str, list[str]] = collections.defaultdict(list)
        self._read_any = False
        self._open = contextlib.ExitStack()
        self._tables = {name: self._start(name) for name in names if name.endswith((".jsonl", ".csv", "coco.json"))}

    def _start(self, name: str) -> IO[bytes]:
        new = self._open.enter_context(self.files.writing(name))
        return self._open.enter_context(new.path.open("wb"))

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, *error: Any) -> None:
        with self.files:
            self.files.complete = not self.failures
            if error[0] or (self.failures and not self._read_any and (self.folder / REPORT).exists()):
                self.files.abandon()
            self._open.__exit__(*error)
            if error[0] is None:
                for warning, names in self._doubts.items():
                    self.warn(f"{some_of(names)}: {warning}")
                notes = [report.Section("Warning", warning, []) for warning in self.warnings]
                if self.skipped:
                    unread = some_of(self.skipped, predicting.SHOWN)
                    notes.append(report.Section("Skipped", f"This model does not read these files: {unread}.", []))
                self.files.write_report(self.title, [*notes, *self.sections], self.failures)

    def readable(self, source: Source) -> Iterator[tuple[Item, Example]]:
        """Yields the examples that load. The others become failures."""
        self.skipped += getattr(source, "skipped", ())
        try:
            for item in progress_bar(source(), desc="predicting", unit=" examples", delay=2):
                try:
                    example = item.load()
                except UserError as error:
                    self.failures.append(str(error))
                else:
                    self._read_any = True
                    yield item, example
        except UserError as error:  # A file of many examples broke off: those before the break still count.
            self.failures.append(str(error))

    def until_broken(self, frames: Iterable[_Frame], video_name: str) -> Iterator[_Frame]:
        """Yields a video's results. If it breaks off, that is a failure, and its earlier frames still count."""
        try:
            for frame in progress_bar(frames, desc=video_name, unit=" frames", delay=2):
                self._read_any = True
                yield frame
        except UserError as error:
            self.failures.append(str(error))

    def write(self, name: str, content: bytes) -> None:
        """Adds to one of the `.jsonl` or `.csv` files, or to `coco.json`."""
        self._tables[name].write(content)

    def write_row(self, name: str, row: Mapping[str, Any]) -> None:
        self.write(name, json.dumps(row).encode() + b"\n")

    def save_picture(self, name: str, picture: Image.Image, item: Item) -> str:
        """Writes an item's picture, and returns the name that it got: none, with a failure, if the disk refuses it."""
        try:
            return self.files.write_picture(name, picture)
        except OSError as error:
            if error.errno not in (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST):
                raise
            self.failures.append(f"{item.name}: its result cannot be written ({error.strerror}). Rename it.")
            return ""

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
        """Makes a section of the figures so far. Later ones are for another."""
        self.sections.append(report.Section(heading, text, self.figures))
        self.figures = []
