import hashlib

import pytest
from support import CASES, check_golden

from rasterfeed import AgentDataset


@pytest.mark.parametrize("case", CASES)
def test_batches_match_the_golden_files_in_torchs_dtypes_and_shapes(shared, torch, case):
    check_golden(shared, case, 4, renderer="cpu")


def test_the_chopped_sets_gt_csv_is_l5kits(shared, tmp_path):
    # Of the file that l5kit 1.5.0's create_chopped_dataset(zarr, 0.5, 100, 50, 10) writes. Zero's sign depends on BLAS.
    digest = "9445368afd674dd29becae4bf61d60e6cb89d851007d0b56ba7b45f0e6e75f3b"
    chopped = AgentDataset(shared / "cases/standard.yaml", "scenes/sample.zarr", shared / "data/lyft", chop=100)
    chopped.write_gt_csv(tmp_path / "gt.csv")
    assert hashlib.sha256((tmp_path / "gt.csv").read_bytes().replace(b"-0.00000", b"0.00000")).hexdigest() == digest
