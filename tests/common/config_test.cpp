#include "common/config/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <tuple>

#include "formats/core/formats.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

const std::string usual = R"(format_version: 4
model_params:
  model_architecture: resnet50
  history_num_frames: 4
  future_num_frames: 12
  step_time: 0.2
  render_ego_history: false
raster_params:
  raster_size: [300, 100]
  pixel_size: [0.25, 0.25]
  ego_center: [0.5, 0.75]
  map_type: py_semantic
  satellite_map_key: aerial_map/aerial_map.png
  semantic_map_key: maps/a.pb
  dataset_meta_key: maps/meta.json
  filter_agents_threshold: 0.8
  disable_traffic_light_faces: true
  set_origin_to_bottom: true
)";

Config usual_values() {
  return {.history_num_frames = 4,
          .future_num_frames = 12,
          .step_time = 0.2,
          .render_ego_history = false,
          .raster_size = {300, 100},
          .pixel_size = 0.25,
          .ego_center = {0.5, 0.75},
          .semantic_map_key = "maps/a.pb",
          .dataset_meta_key = "maps/meta.json",
          .filter_agents_threshold = 0.8,
          .disable_traffic_light_faces = true};
}

std::string with_line_ends(std::string_view ending) {
  std::string text;
  for (const char c : usual) text += c == '\n' ? ending : std::string_view(&c, 1);
  return text;
}

TEST(Config, ReadsEveryValueAndPassesOverForeignOnes) {
  EXPECT_EQ(parse_config(usual + "train_data_loader: {key: scenes/train.zarr, batch_size: 12}\n"), usual_values());
}

TEST(Config, ReadsWhatEditorsSave) {
  std::string utf16 = "\xff\xfe";
  std::string big_endian = "\xfe\xff";
  for (const char c : usual) {
    utf16 += {c, '\0'};
    big_endian += {'\0', c};
  }
  for (const std::string& text :
       {"\xef\xbb\xbf" + usual, with_line_ends("\r\n"), with_line_ends("\r"), with_line_ends("  # note\n\n"),
        "---\n" + usual + "...\n", usual.substr(0, usual.size() - 1), utf16, big_endian}) {
    EXPECT_EQ(parse_config(text), usual_values()) << text;
  }
}

TEST(Config, ReadsOtherSpellingsOfAValue) {
  for (const auto [from, to] : {std::array{"frames: 4", "frames: 4.0"},
                                {"0.2\n", "2e-1\n"},
                                {"0.8", "+.8"},
                                {"false", "False"},
                                {"faces: true", "faces: yes"},
                                {"py_semantic", "\"py_semantic\""},
                                {" [300, 100]", "\n    - 300\n    - 100"}}) {
    EXPECT_EQ(parse_config(replaced(usual, from, to)), usual_values()) << to;
  }
}

TEST(Config, FollowsMergesAndRefusesASettingThatIsGivenTwice) {
  const std::string merged = replaced(usual, "  future_num_frames: 12\n", "  <<: *base\n");
  EXPECT_EQ(parse_config("base: &base {future_num_frames: 12, history_num_frames: 9}\n" + merged), usual_values());
  for (const char* again :
       {"  filter_agents_threshold: 0.3\n", "model_params: {step_time: 1}\n", "  layers: [{car: 1, car: 2}]\n"}) {
    EXPECT_TRUE(refuses([&] { parse_config(usual + again); }, "and again on line 19")) << again;
  }
  EXPECT_EQ(parse_config(usual + "  filter_agents_threshold: 0.80\nown: {rate: 1, rate: 2}\n"), usual_values());
  EXPECT_TRUE(refuses([] { parse_config(usual + "---\nraster_params: {layers: [car]}\n"); }, "a second YAML document"));
}

TEST(Config, TakesAnOldConfigAsItsOwnL5kitDid) {
  const Config config = parse_config(R"({"model_params": {"history_num_frames": 5, "history_step_size": 2,
      "history_delta_time": 0.3, "future_num_frames": 50, "future_step_size": 1, "future_delta_time": 0.3},
    "raster_params": {"raster_size": [224, 224], "pixel_size": [0.5, 0.5], "ego_center": [0.25, 0.5],
      "map_type": "py_semantic", "filter_agents_threshold": 0.5}})");
  EXPECT_EQ(config,
            (Config{.history_num_frames = 5, .history_step_size = 2, .step_time = 0.1, .set_origin_to_bottom = false}));
}

TEST(Config, NamesTheKeyThatANearMissMeant) {
  for (const auto [key, typo] : {std::array{"raster_size", "rastersize"},
                                 {"set_origin_to_bottom", "set_origin_to_botom"},
                                 {"set_origin_to_bottom", "set-origin-to-bottom"},
                                 {"set_origin_to_bottom", "setOriginToBottom"},
                                 {"disable_traffic_light_faces", "disable_traffic_lights"},
                                 {"step_time", "Step_Time"},
                                 {"raster_params", "raster_param"},
                                 {"py_semantic", "py_sematic"}}) {
    EXPECT_TRUE(
        refuses([text = replaced(usual, key, typo)] { parse_config(text); }, std::string("did you mean ") + key));
  }
}

TEST(Config, NamesTheSectionOfEveryKeyThatStandsInAnother) {
  for (const ConfigKey& key : all_config_keys()) {
    const std::string_view section = key.section, name = key.name;
    if (section != "model_params" && section != "raster_params") continue;
    if (name.starts_with("history_num_frames_")) continue;  // Only the vectors read these.
    const std::string entry = std::string(name) + ": [crosswalk]\n";
    const std::string other = section == "model_params" ? "raster_params:\n" : "model_params:\n";
    const std::string indented = "  " + entry;
    for (const std::string& text : {replaced(usual, other, other + indented), usual + entry}) {
      EXPECT_TRUE(refuses([&] { parse_config(text); }, "move it to " + std::string(section))) << text;
    }
  }
  EXPECT_TRUE(refuses([] { parse_config(usual + "train_data_loader: {box_classes: [car]}\n"); },
                      "box_classes stands in train_data_loader"));
}

TEST(Config, RefusesASettingThatWouldHaveNoEffect) {
  const std::string mtr = "DATA_CONFIG: {NUM_OF_SRC_POLYLINES: 64}\n";
  const std::string vectors = "raster_params: {box_classes: [car]}\ndata_generation_params: {}\n";
  for (const auto& [text, named] : std::vector<std::pair<std::string, std::string>>{
           {usual + "  boxes: {history_box_frames: [0]}\n", "stands in raster_params.boxes"},
           {usual + "  raster_sise: [9, 9]\n", "did you mean raster_size"},
           {usual + "  layers:[car]\n", "did you mean layers"},
           {usual + "stages: [{data: {box_classes: [car]}}]\n", "stands in stages[0].data"},
           {usual + "raster_params.layers: [car]\n", "move it to raster_params as layers"},
           {usual + "Raster-Params: {raster_size: [9, 9]}\n", "did you mean raster_params"},
           {usual + "sample_param: {inputs: vectors}\n", "did you mean sample_params"},
           {usual + "own: {attributes: {track: {mass: float32}}}\n", "move it to sample_params"},
           {usual + "sample_params: mtr\n", "a mapping of keys"},
           {usual + mtr, "NUM_OF_SRC_POLYLINES has no effect on raster samples"},
           {vectors, "box_classes has no effect on vectors"},
           {mtr + "MAX_OBJECTS: 8\n", "move it to DATA_CONFIG"},
           {mtr + "MODEL: {ENCODER: {MAX_OBJECTS: 8}}\n", "move it to DATA_CONFIG"},
           {mtr + "model_params: {history_num_frames_ego: 1}\n", "no effect on mtr samples"},
           {"DATA_CONFIG: {future_num_frames: 8}", "did you mean FUTURE_NUM_FRAMES"},
           {"DATA_CONFIG: {STEP_TIME: 0.5}\nmodel_params: {step_time: 0.1}", "DATA_CONFIG.STEP_TIME, which is 0.5"}}) {
    EXPECT_TRUE(refuses([&given = text] { parse_config(given); }, named)) << text;
  }
}

TEST(Config, GivesMtrTheLengthsOfModelParams) {
  const Config config =
      parse_config(usual + "sample_params: {inputs: mtr}\nMODEL: {MOTION_DECODER: {OBJECT_TYPE: []}}");
  EXPECT_EQ(std::tuple(config.history_num_frames, config.future_num_frames, config.step_time), std::tuple(4, 12, 0.2));
  EXPECT_EQ(config.semantic_map_key, "maps/a.pb");
  EXPECT_EQ(parse_config("DATA_CONFIG: {}").future_num_frames, 80);
}

TEST(Config, DrawsAMappingInOneOrderAndAListInItsOwn) {
  const auto drawn = [](const std::string& layer) {
    const Config config = parse_config(usual + "  layers: [" + layer + "]\n");
    std::vector<std::string> names;
    for (const Paint& paint : config.layers[0].paints) names.push_back(paint.element);
    return names;
  };
  const std::vector<std::string> upwards = {"road_area",
                                            "lane_area",
                                            "lane.bike",
                                            "crosswalk_area",
                                            "road_line",
                                            "road_line.white",
                                            "road_line.solid_white",
                                            "green_light",
                                            "red_light",
                                            "crosswalk",
                                            "subject.past",
                                            "agents",
                                            "pedestrian",
                                            "subject",
                                            "agents.heading"};
  std::vector<std::string> written = upwards;
  std::mt19937 random(1);
  for (int round = 0; round < 5; ++round) {
    std::ranges::shuffle(written, random);
    std::string mapping, list;
    for (const std::string& name : written) {
      mapping += name + ": 9, ";
      list += name + ", ";
    }
    EXPECT_EQ(drawn("{" + mapping + "}"), upwards);
    EXPECT_EQ(drawn("[" + list + "]"), written);
  }
}

TEST(Config, LetsTheUsersOwnUseOfAKeysNameThrough) {
  for (const char* own :
       {"raster_size: [300.0, 100]\n", "render_ego_history: no\n", "finetune: {raster_size: [9, 9]}\n",
        "network: {layers: [3, 4, 6, 3]}\n", "model: {inputs: [image, speed], attributes: [colour]}\n",
        "data_config: {max_objects: 3}\n", "paths: !include paths.yaml\n", "  raster_size2: [9, 9]\n"}) {
    EXPECT_EQ(parse_config(usual + own), usual_values()) << own;
  }
  EXPECT_EQ(parse_config(replaced(usual, "model_architecture: resnet50", "layers: 50")), usual_values());
  EXPECT_EQ(parse_config(replaced(usual, "model_architecture: resnet50", "step_size: 5")), usual_values());
}

TEST(Config, RefusesAWrongValueByItsKey) {
  for (const auto [from, to, named] : {std::array{"frames: 4", "frames: -1", "history_num_frames is -1"},
                                       {"frames: 4", "frames: 501", "from 0 to 500"},
                                       {"frames: 4", "frames: 4.5", "a whole number"},
                                       {"frames: 4", "frames: 010", "octal"},
                                       {"frames: 12", "frames:", "future_num_frames is empty"},
                                       {"0.2\n", "0\n", "step_time is 0"},
                                       {"0.2\n", "0,2\n", "step_time is '0,2'"},
                                       {"0.8", ".nan", "filter_agents_threshold"},
                                       {"0.8", "80", "from 0 to 1"},
                                       {"false", "maybe", "true or false"},
                                       {"[300, 100]", "300", "two numbers"},
                                       {"[300, 100]", "[0, 100]", "raster_size is 0"},
                                       {"[300, 100]", "[4097, 100]", "from 1 to 4096"},
                                       {"[300, 100]", "[4096, 4096]", "13 x 4096 x 4096"},
                                       {"[0.25, 0.25]", "[0.25, 0.5]", "square"},
                                       {"py_semantic", "lidar", "box_debug"},
                                       {"[300, 100]", "[300, 100", "not valid YAML"}}) {
    EXPECT_TRUE(refuses([text = replaced(usual, from, to)] { parse_config(text); }, named));
  }
  EXPECT_TRUE(refuses([] { parse_config("", "my.yaml"); }, "my.yaml: the section model_params is missing"));
  EXPECT_TRUE(refuses([] { parse_config(usual + "  history_box_frames: [5]\n"); }, "history_box_frames has 5"));
  EXPECT_TRUE(refuses([] { parse_config(usual + "  box_classes: [cars]\n"); }, "did you mean car"));
}

TEST(Config, NamesWhatPastingLeftInIt) {
  for (const auto [from, to, named] : {std::array{"  step_time", "\tstep_time", "line 6 is indented with a tab"},
                                       {"step_time: ", "step_time:\u00a0", "line 6 has a no-break space"},
                                       {"  set_origin", "\u00a0\u00a0set_origin", "line 18 has a no-break space"},
                                       {"py_semantic", "py_semantic\u00a0", "line 12 has a no-break space"},
                                       {"[300, 100]", "[300,\u202f100]", "line 9 has a narrow no-break space"},
                                       {"step_time", "step_time\u200b", "line 6 has a zero-width space"},
                                       {"0.8", "'\u00a00.8'", "which has a no-break space"},
                                       {"format_version", "```yaml\nformat_version", "line 1 is a Markdown fence"}}) {
    EXPECT_TRUE(refuses([text = replaced(usual, from, to)] { parse_config(text); }, named));
  }
  EXPECT_EQ(parse_config(usual + "name: a\u00a0b  # c\u00a0d\n"), usual_values());
}

TEST(Config, RefusesTextBeyondItsLimits) {
  EXPECT_TRUE(refuses([] { parse_config(usual + std::string(1 << 20, '#')); }, "bytes"));
  EXPECT_TRUE(refuses([] { parse_config("a: " + std::string(200, '[') + std::string(200, ']')); }, "nested"));
  EXPECT_TRUE(refuses([] { parse_config("model_params: &self {<<: *self}"); }, "itself a part of"));
  std::string doubling = "a0: &a0 [1]\n";
  for (int i = 1; i < 40; ++i) doubling += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_TRUE(refuses([&] { parse_config(doubling); }, "too large"));
}

TEST(Config, GivesTheImageItsChannels) {
  const auto shape_of = [](const std::string& text) { return image_shape(parse_config(text)); };
  EXPECT_EQ(shape_of(usual), (ImageShape{13, 100, 300}));
  EXPECT_EQ(shape_of(replaced(usual, "py_semantic", "box_debug")), (ImageShape{10, 100, 300}));
  EXPECT_EQ(shape_of(replaced(usual, "py_semantic", "semantic_debug")), (ImageShape{3, 100, 300}));
  EXPECT_EQ(shape_of(replaced(usual, "py_semantic", "satellite_debug")), (ImageShape{3, 100, 300}));
  EXPECT_EQ(shape_of(replaced(usual, "py_semantic", "stub_debug")), (ImageShape{3, 300, 100}));
  EXPECT_EQ(shape_of(usual + "  history_box_frames: [0, 4]\n  box_classes: [[car, bus], pedestrian]\n"),
            (ImageShape{9, 100, 300}));
}

}  // namespace
}  // namespace rasterfeed::test
