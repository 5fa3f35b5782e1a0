"""Scores of segmentations and boxes: functions with a value for each example, and Keras metrics that average them.

A segmentation's score takes `labels` and `predicted`, integers from 0 to 255 of one shape [B,...], and returns float64
[B]. What the groups are called does not matter, but in `labels` 0 is background and 255 is ignored. An image with
nothing to group scores 1, as in scikit-learn, and the Keras metrics leave it out.
"""

from objectwise.metrics.boxes import box_iou
from objectwise.metrics.keras_metrics import AMI, ARI, ForegroundARI, MatchedIoU, MeanBestOverlap
from objectwise.metrics.segmentation import (
    adjusted_mutual_information,
    adjusted_rand_index,
    matched_iou,
    mean_best_overlap,
)

__all__ = [
    "AMI",
    "ARI",
    "ForegroundARI",
    "MatchedIoU",
    "MeanBestOverlap",
    "adjusted_mutual_information",
    "adjusted_rand_index",
    "box_iou",
    "matched_iou",
    "mean_best_overlap",
]
