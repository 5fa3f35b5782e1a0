"""Scores of segmentations: functions that give one value for each image, and Keras metrics that average them."""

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
