import pytest
from support import CASES, check_golden


@pytest.mark.parametrize("case", CASES)
def test_batches_match_the_golden_files_in_torchs_dtypes_and_shapes(shared, torch, case):
    check_golden(shared, case, 4, renderer="cpu")
