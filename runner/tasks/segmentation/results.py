"""The results of splitting, and of naming, one image or frame."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from objectwise.data.example import border_of
from objectwise.runner.reporting import overlays
from objectwise.runner.reporting.drawn_result import DrawnResult
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.reporting.predicting import rounded
from objectwise.runner.reporting.results import ObjectsResult
from objectwise.runner.tasks.segmentation import pictures


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class SegmentationResult(ObjectsResult):
    """The objects in an image or a frame, with the pixels of each.

    Attributes:
        segmentation: the `identity` of each pixel's object, which is its slot: uint8 [H,W], at the input's size. It is
            uint16 where a first mask has values above 255.
        background: the slots that are not objects, in the same form as `objects`.
        log_likelihood, reconstruction: from a model that has them. The reconstruction is at the model's size.
        classes: the probability of each class, from a model that names images.
    """

    segmentation: np.ndarray
    background: list[FoundObject]
    log_likelihood: float | None = None
    reconstruction: np.ndarray | None = None
    classes: dict[str, float] = dataclasses.field(default_factory=dict)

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
            segmentation: uint8 [H,W].
            vectors: [K,D].
            scores: [K], from 0 to 1. The default is 1.
            background: booleans [K]. The default is the slot that has most of the image's border.
            labels: each slot's class.
            **fields: other attributes, such as `log_likelihood` and `warnings`.
        """
        if background is None:
            background = np.arange(len(vectors)) == np.bincount(border_of(segmentation)).argmax()
        objects, backdrops = list[FoundObject](), list[FoundObject]()
        for slot, area in enumerate(Image.fromarray(segmentation).histogram()):
            if area:
                left, top, right, bottom = Image.fromarray(segmentation == slot).getbbox() or (0, 0, 0, 0)
                box, score = (left, top, right - left, bottom - top), 1.0 if scores is None else float(scores[slot])
                found = FoundObject(
                    slot, box, area, score, vectors[slot], labels[slot] if labels else None, segmentation
                )
                (backdrops if background[slot] else objects).append(found)
        return cls(image=image, objects=objects, segmentation=segmentation, background=backdrops, **fields)

    def with_identities(self, identities: np.ndarray) -> "SegmentationResult":
        """Returns the result with slot `i` called `identities[i]`, which are uint8 or uint16."""
        segmentation = identities[self.segmentation]

        def renamed(slots: list[FoundObject]) -> list[FoundObject]:
            return [
                dataclasses.replace(found, identity=int(identities[found.identity]), _segmentation=segmentation)
                for found in slots
            ]

        objects, background = renamed(self.objects), renamed(self.background)
        return dataclasses.replace(self, segmentation=segmentation, objects=objects, background=background)

    def plot(self, side: int | None = None) -> Image.Image:
        return overlays.with_masks(self.image, self.segmentation, self.objects, side)

    def to_dict(self) -> dict[str, Any]:
        likelihood = {} if self.log_likelihood is None else {"log_likelihood": self.log_likelihood}
        return likelihood | super().to_dict() | ({"classes": self.classes} if self.classes else {})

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
            | ({"class": found.label} if self.classes else {})
            for found in sorted([*self.background, *self.objects], key=lambda found: found.identity)
        ]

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


def likeliest(classes: Mapping[str, float]) -> str:
    return ", ".join(f"{name} ({classes[name]:.2f})" for name in sorted(classes, key=lambda name: -classes[name])[:2])
