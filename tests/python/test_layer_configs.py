"""What a user is told about layers, and how they look in pictures for people."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import yaml
from layer_support import layers_config, samples_of
from support import ZARR, small_config

from rasterfeed import AgentDataset, EgoDataset


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("lane.bkie", r"after the dot one of unknown, freeway, street, bike, bus \(did you mean bike"),
        ("car.futur", r"did you mean future\?"),
        ("road_line.bike", "one of white, yellow, solid, broken, mixed, unknown, unmarked"),
        ("crosswalk.white", "write crosswalk, which has no types"),
        ("{agents: {by: sped}}", r"layers\[0\].agents.by is 'sped'.*did you mean speed\?"),
        ("{agents: {by: speed, colors: [1, 2]}}", r"did you mean colours\?"),
        ("{agents: {by: speed_limit}}", "boxes have speed, age"),
        ("{agents: {by: attribute.}}", "boxes have speed, age"),
        ("{agents: {by: age}}", "only a past or a future has ages"),
        ("{lane: {by: speed}}", "lanes have direction, direction_x, direction_y and speed_limit"),
        ("{crosswalk: {by: direction}}", "only boxes and lanes have values"),
        ("{agents: {range: [0, 5]}}", "but no value; add one"),
        ("{agents: {by: speed, range: [0, 0]}}", "two different numbers"),
        ("{agents: {by: speed, range: [-1e308, 1e308]}}", "two different numbers"),
        ("{agents: {by: speed, colours: [9]}}", "1 colours; write 2 to 256"),
        ("{agents: {by: speed, colours: [9, 256]}}", "colour out of range"),
        ("{agents: {by: speed, colours: [9, [1, 2, 3]]}}", "every colour of a layer as"),
        ("{agents: {by: speed, colour: 9}}", "`colours` in its place"),
        ("{agents: {unknown: 9}}", "`colour` in its place"),
        ("{lane_direction: 255}", "its options, such as"),
        ("{agents: {steps: [1]}}", "only a past or a future has steps"),
        ("{agents.future: {steps: [0]}}", "the step 0; write steps from 1 to future_num_frames, which is 5"),
        ("{agents.past: {steps: [3, 1]}}", "the step 3; write steps from 0 to history_num_frames, which is 2"),
        ("[agents, agents.future]", "mixes the future with what a model may see"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(town, layer, message):
    with pytest.raises(ValueError, match=message):
        EgoDataset(layers_config([yaml.safe_load(layer)]), ZARR, town)


def test_layers_in_the_wrong_section_are_refused(town):
    with pytest.raises(ValueError, match="layers stands in model_params"):
        EgoDataset(small_config({"layers": [{"agents.past": {"by": "age"}}]}), ZARR, town)


def test_a_layer_that_a_dataset_cannot_fill_says_so_once(town, capfd):
    layers = ["lane", ["stop_sign", "tram.past"], ["driveway", "crosswalk"], {"car": {"by": "attribute.mood"}}]
    for kind in EgoDataset, AgentDataset:
        (sample,) = samples_of(kind(layers_config(layers), ZARR, town, indices=[0]))
        assert not sample["image"][1].any()
    empty, unknown = capfd.readouterr().err.splitlines()
    assert "town.zarr: this dataset has nothing to draw in raster_params.layers[1] (stop_sign, tram.past)" in empty
    assert "has no attribute mood for raster_params.layers[3] (car by attribute.mood)" in unknown


@pytest.fixture(scope="module")
def rasterizer(town):
    layers = ["lane_centre", "agents.heading", {"crosswalk": [200, 0, 0]}, "road_area", "lane_boundary"]
    return pickle.loads(pickle.dumps(EgoDataset(small_config(layers=layers), ZARR, town).rasterizer))


def test_to_rgb_keeps_layers_apart_and_areas_under_lines(rasterizer):
    centre, heading, crosswalk, road, boundary, box = 6, 7, 8, 11, 12, 0
    pixels = [[], [centre], [heading], [crosswalk], [road], [boundary], [box], [centre, road], [heading, box]]
    image = np.zeros((1, len(pixels), 13), np.uint8)
    for place, channels in enumerate(pixels):
        image[0, place, channels] = 255
    (colours,) = rasterizer.to_rgb(image).astype(int)
    distances = np.abs(colours[:, None] - colours[:7]).sum(axis=-1)
    assert distances[:7][~np.eye(7, dtype=bool)].min() > 90
    assert distances[7:].argmin(axis=1).tolist() == [1, 2]


@pytest.mark.parametrize("layers", [None, ["lane", "lane_direction"]])
def test_to_rgb_takes_any_dtype(town, torch, layers):
    dataset = AgentDataset(small_config(**({"layers": layers} if layers else {})), ZARR, town, indices=[7])
    image = samples_of(dataset)[0]["image"].transpose(1, 2, 0)
    wanted = dataset.rasterizer.to_rgb(image)
    shares = torch.tensor(image) / 255
    others = [image.astype(np.int64), image.astype(np.uint16), image.tolist(), shares.numpy(), shares.half().numpy()]
    for other in *others, shares.half(), shares.bfloat16(), shares.clone().requires_grad_():
        np.testing.assert_array_equal(dataset.rasterizer.to_rgb(other), wanted)
    np.testing.assert_array_equal(dataset.rasterizer.to_rgb(image > 9), dataset.rasterizer.to_rgb((image > 9) * 7.0))
    with pytest.raises(TypeError, match="give floats from 0 to 1"):
        dataset.rasterizer.to_rgb(image.astype(str))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["prevew"], "no command 'prevew' (did you mean preview?)"),
        (["dmeo"], "(did you mean demo?)"),
        (["benchmark"], "(did you mean bench?)"),
        (["preview", "--confg=a.yaml"], "no flag '--confg' (did you mean --config?); see `rasterfeed preview --help`"),
        (["train"], "not expected: train; see"),
    ],
)
def test_a_misspelt_command_or_flag_gets_a_suggestion(words, message):
    done = subprocess.run([sys.executable, "-m", "rasterfeed", *words], capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
