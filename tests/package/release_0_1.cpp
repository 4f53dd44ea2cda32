// A program that was written against the headers of rasterfeed 0.1.0. It uses every public function, every member of a
// struct by a designated initialiser and by position, and every enumerator. Never change it to follow the headers: if
// it stops building or passing, users' programs do too.
#include <rasterfeed/augmentation.h>
#include <rasterfeed/batch.h>
#include <rasterfeed/config.h>
#include <rasterfeed/dataset.h>
#include <rasterfeed/dtype.h>
#include <rasterfeed/error.h>
#include <rasterfeed/loader.h>
#include <rasterfeed/renderers.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace {

namespace rf = rasterfeed;
using Indices = std::vector<std::int64_t>;
using Path = std::filesystem::path;

void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::printf("line %d of release_0_1.cpp no longer holds\n", line);
  std::exit(1);
}

/// Users store enumerators as numbers, and index tables by them.
template <typename Enum>
constexpr bool count_from_zero(std::initializer_list<Enum> values) {
  int number = 0;
  for (const Enum value : values) {
    if (static_cast<int>(value) != number) return false;
    ++number;
  }
  return true;
}

void use_enumerators() {
  using A = rf::AgentClass;
  using D = rf::DType;
  using E = rf::ErrorKind;
  using M = rf::MapType;
  static_assert(count_from_zero({A::not_set, A::unknown, A::dontcare, A::car, A::van, A::tram, A::bus, A::truck,
                                 A::emergency_vehicle, A::other_vehicle, A::bicycle, A::motorcycle, A::cyclist,
                                 A::motorcyclist, A::pedestrian, A::animal, A::research_dontcare}));
  static_assert(count_from_zero({D::uint8, D::float16, D::bfloat16, D::float32, D::float64, D::int64}));
  static_assert(count_from_zero({E::input, E::index, E::system, E::internal}));
  static_assert(count_from_zero(
      {M::py_semantic, M::box_debug, M::semantic_debug, M::stub_debug, M::py_satellite, M::py_sem_sat}));
  static_assert(count_from_zero({rf::Renderer::automatic, rf::Renderer::cpu, rf::Renderer::gl}));
  static_assert(count_from_zero({rf::ShardMode::none, rf::ShardMode::train, rf::ShardMode::eval}));
  static_assert(count_from_zero({rf::Tracks::scored, rf::Tracks::focal, rf::Tracks::all}));
  static_assert(rf::size_of(D::uint8) == 1 && rf::size_of(D::bfloat16) == 2 && rf::size_of(D::int64) == 8);
}

rf::Config use_config(const Path& town) {
  const rf::Paint paint{.element = "crosswalk", .colour = {9, 9, 9}};
  const rf::RasterLayer layer{.paints = {paint}, .channels = 1, .background = {1, 1, 1}};
  expect(paint == rf::Paint{"crosswalk", {9, 9, 9}} && layer == rf::RasterLayer{{paint}, 1, {1, 1, 1}});
  rf::Config config{.history_num_frames = 2,
                    .history_step_size = 3,
                    .future_num_frames = 4,
                    .future_step_size = 5,
                    .step_time = 0.1,
                    .render_ego_history = false,
                    .raster_size = {48, 32},
                    .pixel_size = 1.0,
                    .ego_center = {0.5, 0.25},
                    .map_type = rf::MapType::py_semantic,
                    .semantic_map_key = "semantic_map/semantic_map.pb",
                    .dataset_meta_key = "meta.json",
                    .filter_agents_threshold = 0.5,
                    .disable_traffic_light_faces = true,
                    .set_origin_to_bottom = false,
                    .history_box_frames = {0, 2},
                    .box_classes = {{rf::AgentClass::car}},
                    .satellite_map_key = "photo.png",
                    .layers = {layer}};
  // clang-format off
  expect(config == rf::Config{2, 3, 4, 5, 0.1, false, {48, 32}, 1.0, {0.5, 0.25}, rf::MapType::py_semantic,
                              "semantic_map/semantic_map.pb", "meta.json", 0.5, true, false, {0, 2},
                              {{rf::AgentClass::car}}, "photo.png", {layer}});
  // clang-format on
  expect(rf::load_config(town / "config.yaml").raster_size[0] == 224);
  const char* text = R"(
    model_params: {history_num_frames: 10, future_num_frames: 50, step_time: 0.1, render_ego_history: true}
    raster_params: {raster_size: [224, 224], pixel_size: [0.5, 0.5], ego_center: [0.25, 0.5], map_type: py_semantic,
                    filter_agents_threshold: 0.5, set_origin_to_bottom: true})";
  expect(rf::parse_config(text) == rf::Config{} && rf::parse_config(text, "text") == rf::Config{});
  return config;
}

void use_agents(const rf::Source& source) {
  const rf::AgentSelection selection{.min_frame_history = 10,
                                     .min_frame_future = 1,
                                     .tracks = rf::Tracks::scored,
                                     .every_frame = false,
                                     .min_present_history = 0,
                                     .min_present_future = 0};
  const rf::AgentSelection positional{1, 2, rf::Tracks::all, true, 3, 4};
  expect(positional.min_frame_future == 2 && positional.min_present_future == 4);
  const rf::Dataset agents = rf::Dataset::agents(source, selection);
  expect(agents.size() > 0 && agents.size() == rf::Dataset::agents(source).size());

  const rf::Chop chop{.frames = 100, .min_frame_future = 10, .keep_future = false, .tracks = rf::Tracks::scored};
  expect(rf::Chop{1, 2, true, rf::Tracks::all}.min_frame_future == 2);
  const rf::Dataset chopped = rf::Dataset::chopped_agents(source, chop);
  expect(chopped.info(0).frame_index == 99 && chopped.size() == rf::Dataset::chopped_agents(source).size());

  std::vector<std::uint8_t> mask(rf::Dataset::all_agents(source).size());
  mask[3] = mask[5] = 1;
  expect(rf::Dataset::masked_agents(source, mask).size() == 2);

  const rf::SampleInfo info = agents.info(-1);
  expect(agents.find(info.scene_index, info.frame_index, info.track_id) == agents.size() - 1);
  expect(agents.original_track_id(info.scene_index, info.track_id) == std::to_string(info.track_id));
}

void use_lookups(const rf::Dataset& ego) {
  const std::vector parts = {ego.subset({0, 1}), ego.every_nth_frame(2).subset({1, 2})};
  const rf::Dataset joined = rf::Dataset::concat(parts);
  expect(joined.size() == 4 && joined.image_shape() == std::array{5, 32, 48});
  expect(joined.scene_indices(0) == Indices{0, 1, 2, 3} && joined.frame_indices(4) == Indices{3});
  expect(ego.scene_indices(0, 0)[7] == 7 && ego.frame_indices(7, 0) == Indices{7} && ego.find(0, 7, -1, 0) == 7);
  expect(ego.scenario_id(0) == "0" && ego.scenario_id(0, 0) == "0" && ego.original_track_id(0, -1, 0) == "-1");
  expect(ego.skipped().empty());

  const rf::SampleInfo wanted{.source = 0,
                              .scene_index = 0,
                              .frame_index = 4,
                              .timestamp = joined.info(3).timestamp,
                              .track_id = -1,
                              .agent_class = rf::AgentClass::car};
  const auto [source, scene, frame, timestamp, track, agent_class] = ego.info(4);
  expect(source == wanted.source && scene == wanted.scene_index && frame == wanted.frame_index &&
         timestamp == wanted.timestamp && track == wanted.track_id && agent_class == wanted.agent_class);
}

void use_errors(const rf::Dataset& ego) {
  const rf::Error made(rf::ErrorKind::system, "text");
  const std::runtime_error& base = made;
  expect(made.kind() == rf::ErrorKind::system && std::string(base.what()) == "text");
  try {
    ego.info(ego.size());
    expect(false);
  } catch (const rf::Error& error) {
    expect(error.kind() == rf::ErrorKind::index);
  }
}

void use_arrays() {
  const rf::Device device{.gpu = 1};
  expect(device.is_cuda() && rf::Device::parse("cuda:1").gpu == 1 && !rf::Device::parse("cpu").is_cuda());
  const rf::Array array{.key = "own",
                        .dtype = rf::DType::float32,
                        .device = device,
                        .shape = {2, 3},
                        .strides = {3, 1},
                        .data = nullptr,
                        .owner = nullptr};
  const rf::Batch batch{.size = 2, .arrays = {array}};
  const rf::Batch positional{2, {rf::Array{"own", rf::DType::float32, {1}, {2, 3}, {3, 1}, nullptr, nullptr}}};
  expect(batch["own"].bytes() == 24 && positional["own"].bytes() == 24);
}

rf::LoaderOptions every_option() {
  const rf::Augmentation augment{
      .mirror = 0.5, .rotate = 10, .shift = 1, .scale = 0.1, .drop_agents = 0.2, .drop_history = 0.3};
  expect(augment == rf::Augmentation{0.5, 10, 1, 0.1, 0.2, 0.3});
  const rf::Hooks hooks{
      .allocate = [](rf::Array&) {}, .current_stream = []() -> void* { return nullptr; }, .while_waiting = [] {}};
  const rf::Hooks positional_hooks{hooks.allocate, hooks.current_stream, hooks.while_waiting};
  // clang-format off
  const rf::LoaderOptions positional{2, true, 3, 4, true, {1.0}, {rf::ShardMode::eval, 5, 6}, {7}, rf::DType::uint8, true,
                                     {"yaw"}, {rf::Renderer::gl, 8, {9}}, "folder", 10, false, positional_hooks, 11, augment};
  // clang-format on
  expect(positional.seed == 4 && positional.shard.world_size == 6 && positional.renderers.gpus[0] == 9 &&
         positional.prefetch_batches == 10 && positional.ranks_on_host == 11 && positional.augment == augment);
  return {.batch_size = 2,
          .shuffle = false,
          .shuffle_window = 0,
          .seed = 7,
          .drop_last = true,
          .weights = {},
          .shard = {.mode = rf::ShardMode::none, .rank = 0, .world_size = 1},
          .device = {.gpu = -1},
          .image_dtype = rf::DType::uint8,
          .channels_last = true,
          .keys = {"image", "frame_index"},
          .renderers = {.kind = rf::Renderer::cpu, .workers = 1, .gpus = {}},
          .launcher = {},
          .prefetch_batches = 2,
          .gl_direct = false,
          .hooks = hooks,
          .ranks_on_host = 1,
          .augment = augment};
}

std::int64_t first_frame(const rf::Batch& batch) { return *static_cast<std::int64_t*>(batch["frame_index"].data); }

template <typename Batches>
Indices first_frames(Batches&& batches) {
  Indices frames;
  for (const rf::Batch& batch : batches) frames.push_back(first_frame(batch));
  return frames;
}

rf::Loader::NextIndices one_batch(std::int64_t index) {
  return [left = std::optional(Indices{index})]() mutable { return std::exchange(left, std::nullopt); };
}

void use_loader(const rf::Dataset& ego) {
  const rf::Dataset seven = ego.subset({0, 1, 2, 3, 4, 5, 6});
  rf::Loader loader(seven, every_option());
  expect(loader.size() == 3 && rf::Loader::size_for(seven, every_option()) == 3);
  expect(first_frames(loader) == Indices{0, 2, 4});

  loader.set_epoch(5);
  rf::Epoch epoch = loader.epoch();
  const std::optional<rf::Batch> batch = epoch.next();
  expect(batch->size == 2 && batch->arrays.size() == 2 && (*batch)["image"].shape == Indices{2, 5, 32, 48});
  const std::string state = loader.state();
  rf::BatchIterator<rf::Epoch> iterator = epoch.begin();
  static_assert(std::is_same_v<decltype(iterator)::value_type, rf::Batch>);
  static_assert(std::is_same_v<decltype(iterator)::difference_type, std::ptrdiff_t>);
  expect(first_frame(*iterator) == 2 && first_frame(*++iterator) == 4);
  iterator++;
  expect(iterator == epoch.end());

  rf::Loader copy = loader;
  copy.load_state(state);
  expect(first_frames(copy.epoch()) == Indices{2, 4});
  expect(first_frames(loader.batches(one_batch(6))) == Indices{6});
  expect(first_frames(loader.batches(one_batch(5), 1, 2, 3)) == Indices{5});
  expect(std::as_const(loader).stats().starts_with('{'));
}

}  // namespace

int main(int, char** argv) {
  const Path town = argv[1];
  use_enumerators();
  use_arrays();
  const rf::Config config = use_config(town);
  use_agents({.config = config,
              .data_root = town,
              .zarr = {},
              .while_waiting = [] {},
              .path = "scenes/town.zarr",
              .skip_broken = false,
              .python = "python3"});
  const rf::Dataset ego = rf::Dataset::ego({config, town, "scenes/town.zarr", [] {}, {}, false, "python3"});
  use_lookups(ego);
  use_errors(ego);
  use_loader(ego);
  std::printf("unbroken");
}
