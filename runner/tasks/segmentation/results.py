"""The results of splitting, and of naming, one image or frame."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from objectwise.data.example import BACKGROUND, MAX_SLOTS, border_of
from objectwise.runner.reporting import measurements, overlays
from objectwise.runner.reporting.drawn_result import DrawnResult
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.reporting.predicting import rounded
from objectwise.runner.reporting.results import ObjectsResult
from objectwise.runner.tasks.segmentation import pictures


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class SegmentationResult(ObjectsResult):
    """The objects in an image or a frame, with the pixels of each.

    Attributes:
        segmentation: the `identity` of each pixel's object, [H,W] at the input's size. It is uint8 from a model with
            slots, uint16 where a first mask has values above 254, and int32 from a model of crowds.
        background: the slots that are not objects, in the same form as `objects`.
        log_likelihood, reconstruction: from a model that has them. The reconstruction is at the model's size.
        classes: the probability of each class, from a model that names images.
        values: the file's channels in its own units [H,W,C], where those are not the `image`.
        pixel_size: a pixel's height and width in micrometres, if that is known.
    """

    segmentation: np.ndarray
    background: list[FoundObject]
    log_likelihood: float | None = None
    reconstruction: np.ndarray | None = None
    classes: dict[str, float] = dataclasses.field(default_factory=dict)
    values: np.ndarray | None = None
    pixel_size: tuple[float, ...] | None = None
    _has_slots: bool = True  # Otherwise its identities mean nothing but an order.

    @classmethod
    def from_labels(
        cls,
        image: np.ndarray,
        segmentation: np.ndarray,
        scores: np.ndarray,
        vectors: np.ndarray | None = None,
        labels: Sequence[str] = (),
        **fields: Any,
    ) -> "SegmentationResult":
        """Measures each object that has pixels.

        Args:
            image: uint8 [H,W,C].
            segmentation: int32 [H,W], with 0 for the background and objects from 1 to N.
            scores: [N], from 0 to 1.
            vectors: [N,D]. The default is empty ones.
            labels: each object's class, if they have any.
            **fields: other attributes, such as `model` and `warnings`.
        """
        vectors = np.zeros((len(scores), 0), np.float32) if vectors is None else vectors
        vectors, scores = np.pad(vectors, ((1, 0), (0, 0))), np.append(1.0, scores)
        background = np.arange(len(scores)) == BACKGROUND
        return cls.from_slots(
            image, segmentation, vectors, scores, background, labels and [None, *labels], _has_slots=False, **fields
        )

    @classmethod
    def from_slots(
        cls,
        image: np.ndarray,
        segmentation: np.ndarray,
        vectors: np.ndarray,
        scores: np.ndarray | None = None,
        background: np.ndarray | None = None,
        labels: Sequence[str | None] | None = None,
        **fields: Any,
    ) -> "SegmentationResult":
        """Measures each slot that has pixels.

        Args:
            image: uint8 [H,W,C].
            segmentation: integers [H,W], below K.
            vectors: [K,D].
            scores: [K], from 0 to 1. The default is 1.
            background: booleans [K]. The default is the slot that has most of the image's border.
            labels: each slot's class.
            **fields: other attributes, such as `log_likelihood` and `warnings`.
        """
        if background is None:
            background = np.arange(len(vectors)) == np.bincount(border_of(segmentation)).argmax()
        objects, backdrops = list[FoundObject](), list[FoundObject]()
        for slot, window in _windows(segmentation):
            score, label = 1.0 if scores is None else float(scores[slot]), labels[slot] if labels else None
            found = _cut_out(segmentation, slot, window, score, vectors[slot], label)
            (backdrops if background[slot] else objects).append(found)
        return cls(image=image, objects=objects, segmentation=segmentation, background=backdrops, **fields)

    @classmethod
    def from_objects(
        cls, image: np.ndarray, segmentation: np.ndarray, objects: Sequence[FoundObject]
    ) -> "SegmentationResult":
        """Takes objects with masks, whose identities are the values of the segmentation. 0 is the background."""
        vector, window = np.zeros_like(objects[0].vector) if objects else np.zeros(0), _window_of(segmentation == 0)
        background = [_cut_out(segmentation, BACKGROUND, window, 1.0, vector, None)] if window else []
        return cls(image=image, objects=list(objects), segmentation=segmentation, background=background)

    def with_identities(self, identities: np.ndarray) -> "SegmentationResult":
        """Returns the result with slot `i` called `identities[i]`, which are uint8 or uint16."""
        identities = identities.astype(np.uint16) if identities.max() >= MAX_SLOTS else identities
        segmentation = identities[self.segmentation]

        def renamed(slots: list[FoundObject]) -> list[FoundObject]:
            return [dataclasses.replace(found, identity=int(identities[found.identity])) for found in slots]

        objects, background = renamed(self.objects), renamed(self.background)
        return dataclasses.replace(self, segmentation=segmentation, objects=objects, background=background)

    def keeping(self, wanted: Callable[[FoundObject], bool]) -> "SegmentationResult":
        """Returns the result with only some objects. The others' pixels become background.

        Slots keep their identities. The objects of a model without slots are numbered anew from 1.
        """
        kept = list(filter(wanted, self.objects))
        if len(kept) == self.count:
            return self
        if self.background:
            ground = self.background[0]
        else:
            unused = min(set(range(self.count + 1)) - {found.identity for found in self.objects})
            ground = FoundObject(unused, (), 0, 1.0, np.zeros_like(self.objects[0].vector))
        if not self._has_slots:
            kept = [dataclasses.replace(found, identity=number) for number, found in enumerate(kept, 1)]
        segmentation = np.full_like(self.segmentation, ground.identity)
        for found in (*kept, *self.background[1:]):
            segmentation[found.window][found.cropped_mask] = found.identity
        window = _window_of(segmentation == ground.identity)
        assert window
        ground = _cut_out(segmentation, ground.identity, window, ground.score, ground.vector, ground.label)
        background = [ground, *self.background[1:]]
        return dataclasses.replace(self, segmentation=segmentation, objects=kept, background=background)

    def plot(self, side: int | None = None) -> Image.Image:
        return overlays.with_masks(self.image, self.segmentation, self.objects, side, self._has_slots)

    def to_dict(self) -> dict[str, Any]:
        likelihood = {} if self.log_likelihood is None else {"log_likelihood": self.log_likelihood}
        return likelihood | super().to_dict() | ({"classes": self.classes} if self.classes else {})

    def _columns(self) -> dict[str, list[Any]]:
        values = self.image if self.values is None else self.values
        measured = measurements.measure(self.segmentation, self.objects, values, self.pixel_size)
        return super()._columns() | {name: _significant(column) for name, column in measured.items()}

    def _entries(self) -> list[dict[str, Any]]:
        return [
            {
                "slot": found.identity,
                "background": found in self.background,
                "area": found.area,
                "box": list(found.box),
                "score": round(found.score, 4),
                "vector": rounded(found.vector),
            }
            | ({"class": found.label} if self.classes or self.class_names else {})
            for found in sorted([*self.background, *self.objects], key=lambda found: found.identity)
        ]

    def _preview(self) -> Image.Image:
        return self.plot(overlays.page_side(self.image, self.objects))

    def _figure(self) -> dict[str, np.ndarray]:
        figure = super()._figure()
        if not self._has_slots and (window := overlays.detail(self.image, self.objects)):
            labels = self.segmentation[window]
            part = self.from_labels(self.image[window], labels, np.ones(labels.max()))
            figure[f"detail at x={window[1].start}, y={window[0].start}"] = np.asarray(part.plot(overlays.PAGE_SIDE))
        return figure

    def _pictures(self) -> dict[str, Image.Image]:
        return super()._pictures() | {"mask": pictures.mask_picture(self.segmentation)}

    def _summary(self) -> str:
        return "; ".join(filter(None, (super()._summary(), likeliest(self.classes))))


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ClassResult(DrawnResult):
    """The probability of each of the `classes`, from a model that names an image without splitting it."""

    classes: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        return {"classes": self.classes}

    def _summary(self) -> str:
        return likeliest(self.classes)


def _windows(segmentation: np.ndarray) -> Iterator[tuple[int, tuple[slice, slice]]]:
    """Yields each value that has pixels, in order, with the rows and columns of its box."""
    if window := _window_of(segmentation == 0):  # SciPy leaves it out.
        yield 0, window
    yield from ((value, window) for value, window in enumerate(ndimage.find_objects(segmentation), 1) if window)


def _window_of(mask: np.ndarray) -> tuple[slice, slice] | None:
    rows, columns = np.flatnonzero(mask.any(axis=1)).tolist(), np.flatnonzero(mask.any(axis=0)).tolist()
    return (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)) if rows else None


def _cut_out(
    segmentation: np.ndarray,
    identity: int,
    window: tuple[slice, slice],
    score: float,
    vector: np.ndarray,
    label: str | None,
) -> FoundObject:
    mask = segmentation[window] == identity
    box, area = (window[1].start, window[0].start, *mask.shape[::-1]), int(np.count_nonzero(mask))
    return FoundObject(identity, box, area, score, vector, label, mask, segmentation.shape)


def _significant(column: np.ndarray) -> list[Any]:
    """Keeps seven digits, since a file's units may be of any size."""
    return column.tolist() if column.dtype == bool else [float(f"{value:.7g}") for value in column.tolist()]


def likeliest(classes: Mapping[str, float]) -> str:
    return ", ".join(f"{name} ({classes[name]:.2f})" for name in sorted(classes, key=lambda name: -classes[name])[:2])
