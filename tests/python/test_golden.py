import hashlib
import json
import os
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import CASES, ZARR, check_golden

import rasterfeed
from rasterfeed import AgentDataset, DataLoader, EgoDataset, load_config_data


@pytest.mark.parametrize("case", CASES)
def test_batches_match_the_golden_files_in_torchs_dtypes_and_shapes(shared, torch, case):
    check_golden(shared, case, 4, renderer="cpu")


def test_the_chopped_sets_gt_csv_is_l5kits(shared, tmp_path):
    # Of the file that l5kit 1.5.0's create_chopped_dataset(zarr, 0.5, 100, 50, 10) writes. Zero's sign depends on BLAS.
    digest = "9445368afd674dd29becae4bf61d60e6cb89d851007d0b56ba7b45f0e6e75f3b"
    chopped = AgentDataset(shared / "cases/standard.yaml", "scenes/sample.zarr", shared / "data/lyft", chop=100)
    chopped.write_gt_csv(tmp_path / "gt.csv")
    assert hashlib.sha256((tmp_path / "gt.csv").read_bytes().replace(b"-0.00000", b"0.00000")).hexdigest() == digest


@pytest.mark.parametrize(("case", "kind"), [("agents", AgentDataset), ("ego", EgoDataset)])
def test_the_generated_town_gives_l5kits_samples(town, case, kind):
    """docs/developing.md says how l5kit's answers were recorded. Unlike real scenes, the town is ours to commit."""
    wanted = json.loads(Path(__file__).with_name("l5kit-town.json").read_text())[case]
    config = load_config_data(town / "config.yaml")
    for section in ("model_params", "raster_params"):
        config[section].update(wanted[section])
    dataset = kind(config, ZARR, town)
    assert len(dataset) == wanted["length"]
    indices, tracks, checksums, distances = map(list, zip(*wanted["samples"]))
    (batch,) = DataLoader(dataset, batch_sampler=[indices], image_dtype="uint8", renderer="cpu")
    assert batch["track_id"].tolist() == tracks
    assert [zlib.crc32(np.asarray(image)) for image in batch["image"]] == checksums
    assert np.abs(np.asarray(batch["target_positions"], np.float64)).sum((1, 2)) == pytest.approx(distances, abs=0.01)


def test_what_each_release_offered_and_stored_still_works(shared, torch):
    releases = sorted((shared / "released").iterdir())
    assert releases
    program = Path(rasterfeed.__file__).parent / "bin/rasterfeed"
    for release in releases:
        command = [sys.executable, "-B", shared / "tools/check_release.py", "check", release]
        subprocess.run(command, check=True, timeout=300, env={**os.environ, "RASTERFEED": str(program)})
