"""Official scores and submission files for Lyft, Argoverse 2 and Waymo. l5kit's own metrics are in `.metrics`."""

from .csv_files import read_gt_csv, read_pred_csv, write_gt_csv, write_pred_csv
from .predictions import Predictions
from .scoring import compute_metrics_csv
from .submission import score_submission

__all__ = [
    "Predictions",
    "compute_metrics_csv",
    "read_gt_csv",
    "read_pred_csv",
    "score_submission",
    "write_gt_csv",
    "write_pred_csv",
]
