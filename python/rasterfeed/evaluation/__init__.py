"""Writes, reads and scores the CSV files of Lyft's motion prediction competition. The metrics are in `.metrics`."""

from .csv_files import read_gt_csv, read_pred_csv, write_gt_csv, write_pred_csv
from .scoring import compute_metrics_csv

__all__ = ["compute_metrics_csv", "read_gt_csv", "read_pred_csv", "write_gt_csv", "write_pred_csv"]
