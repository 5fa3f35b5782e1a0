"""Scores of segmentations: functions that give one value for each image, and Keras metrics that average them."""

from objectwise.metrics.boxes import box_iou
from objectwise.metrics.keras_metrics import AMI, ARI, ForegroundARI, MatchedIoU
from objectwise.metrics.segmentation import adjusted_mutual_information, adjusted_rand_index, matched_iou

__all__ = [
    "AMI",
    "ARI",
    "ForegroundARI",
    "MatchedIoU",
    "adjusted_mutual_information",
    "adjusted_rand_index",
    "box_iou",
    "matched_iou",
]
