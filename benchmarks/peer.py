"""Runs SAM 2.1 tiny (Ravi et al., 2024) or ours on the true boxes of a few photographs: `peer sam` or `peer MODEL`.

SAM learned from millions of labelled masks. It is only compared with, so it needs an environment of its own, with
`torch`, `torchvision`, `transformers` and `pycocotools`.
"""

import contextlib
import io
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO

_SAM, _PICTURES, _SMALL = "facebook/sam2.1-hiera-tiny", 8, 32**2

Masker = Callable[[Image.Image, np.ndarray], np.ndarray]  # From boxes [K,4] to masks [K,H,W].


def _sam() -> Masker:
    import torch
    from transformers import Sam2Model, Sam2Processor

    model, processor = Sam2Model.from_pretrained(_SAM), Sam2Processor.from_pretrained(_SAM)

    def masks(picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).tolist()
        inputs = processor(images=picture, input_boxes=[corners], return_tensors="pt")
        with torch.no_grad():
            logits = model(**inputs, multimask_output=False).pred_masks
        return processor.post_process_masks(logits, inputs["original_sizes"])[0][:, 0].numpy()

    return masks


def _ours(name: str) -> Masker:
    import objectwise

    model = objectwise.load(name)
    return lambda picture, boxes: np.array([model(picture, boxes=[box]).segmentation > 0 for box in boxes.tolist()])


def main(name: str) -> None:
    masks_in, folder = _sam() if name == "sam" else _ours(name), Path(os.environ["OBJECTWISE_TEST_DATA"], "coco")
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(folder / "annotations/instances_val2017.json")
    ious, seconds = list[float](), list[float]()
    for image in coco.imgs.values():
        truth = [x for x in coco.imgToAnns[image["id"]] if x["area"] > _SMALL and not x["iscrowd"]]
        if truth and len(seconds) < _PICTURES:
            picture, began = Image.open(folder / "val2017" / image["file_name"]).convert("RGB"), time.process_time()
            found = masks_in(picture, np.array([x["bbox"] for x in truth]))
            seconds.append(time.process_time() - began)
            true = np.array([coco.annToMask(x) > 0 for x in truth])
            ious += list((found & true).sum(axis=(1, 2)) / (found | true).sum(axis=(1, 2)))
    print(f"{name}: IoU {np.mean(ious):.3f} of {len(ious)} objects, and {np.median(seconds):.2f} s a picture")


if __name__ == "__main__":
    main(sys.argv[1])
