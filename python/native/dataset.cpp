#include "rasterfeed/dataset.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <span>

#include "bindings.h"
#include "common/config/config.h"
#include "common/config/layer_looks.h"
#include "consumer/dataset/dataset_internals.h"
#include "consumer/locate/locate.h"
#include "formats/core/formats.h"
#include "gil.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;

Int64Array numpy_of(std::vector<std::int64_t> values) {
  values.reserve(1);  // An empty array needs an address too.
  const auto kept = std::make_shared<std::vector<std::int64_t>>(std::move(values));
  return as_int64(nb::cast(nb::ndarray<nb::numpy, std::int64_t>(kept->data(), {kept->size()}, keeper_of(kept))));
}

/// Names and paths need not be UTF-8.
nb::str text_of(const std::string& bytes) {
  return nb::borrow<nb::str>(nb::bytes(bytes.data(), bytes.size()).attr("decode")("utf-8", "backslashreplace"));
}

/// Opening may build a store, which takes minutes, so other threads run meanwhile and Ctrl-C ends it.
template <typename Open, typename... Choices>
Dataset open_interruptibly(Source source, const Open& open, const Choices&... choices) {
  WithoutGil released;
  source.while_waiting = [&released] { released.check_signals(); };
  return open(source, choices...);
}

AgentSelection selection_of(Tracks tracks, bool every_frame, std::optional<int> history, std::optional<int> future) {
  AgentSelection selection{.tracks = tracks, .every_frame = every_frame};
  if (history) selection.require_history(*history);
  if (future) selection.require_future(*future);
  return selection;
}

Dataset open_agents(const Source& source, Tracks tracks, bool every_frame, std::optional<int> chop_frames,
                    std::optional<int> history, std::optional<int> future) {
  if (chop_frames) {
    Chop chop{.frames = *chop_frames, .tracks = tracks, .min_frame_history = history.value_or(0)};
    if (future) chop.min_frame_future = *future;
    return open_interruptibly(source, Dataset::chopped_agents, chop);
  }
  return open_interruptibly(source, Dataset::agents, selection_of(tracks, every_frame, history, future));
}

Dataset open_scenes(const Source& source, bool every_frame, std::optional<int> history, std::optional<int> future) {
  return open_interruptibly(source, Dataset::scenes, selection_of(Tracks::scored, every_frame, history, future));
}

std::map<std::uint64_t, nb::bytes> open_many(const nb::callable& open,
                                             const std::map<std::uint64_t, nb::bytes>& known) {
  DatasetInternals::FoundStores stores;
  for (const auto& [key, bytes] : known) stores.try_emplace(key, bytes.c_str(), bytes.size());
  std::map<std::uint64_t, nb::bytes> found;
  for (const auto& [key, text] : DatasetInternals::open_many([&open] { call_python(open); }, std::move(stores))) {
    found.try_emplace(key, text.data(), text.size());
  }
  return found;
}

std::string settings_text(const Config& config, std::string_view format) {
  const Formats formats(config);
  const auto named = std::ranges::find(config.formats, format, &FormatChoice::name);
  return formats.chosen().at(named - config.formats.begin())->settings_text();
}

nb::typed<nb::dict, nb::str, Int64Array> describe_samples(const Dataset& dataset, std::int64_t begin,
                                                          std::int64_t end) {
  constexpr std::array keys = {"source", "scene_index", "frame_index", "timestamp", "track_id", "agent_class"};
  constexpr std::int64_t between_checks = 1 << 18;
  std::array<std::vector<std::int64_t>, keys.size()> columns;
  {
    WithoutGil released;
    for (auto& column : columns) column.reserve(end - begin);
    for (std::int64_t index = begin; index < end; ++index) {
      if (index % between_checks == 0) released.check_signals();
      const SampleInfo info = dataset.info(index);
      const std::array row = {info.source,    info.scene_index, info.frame_index,
                              info.timestamp, info.track_id,    static_cast<std::int64_t>(info.agent_class)};
      for (std::size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
    }
  }
  nb::dict arrays;
  for (std::size_t i = 0; i < keys.size(); ++i) arrays[keys[i]] = numpy_of(std::move(columns[i]));
  return arrays;
}

auto looks_as_tuples(const Config& config) {
  using Colour = std::tuple<int, int, int>;
  std::vector<std::tuple<int, int, Colour, Colour, bool>> rows;
  for (const LayerLook& look : layer_looks(config)) {
    rows.emplace_back(look.first_channel, look.channels, std::tuple_cat(look.background), std::tuple_cat(look.tint),
                      look.covers_boxes);
  }
  return rows;
}

/// The keys that the ego's samples have if none are named.
std::vector<std::string> usual_keys(const Config& config) {
  std::vector<std::string> keys;
  const Formats formats(config);
  for (const std::size_t field : formats.fields().wanted(true, {})) keys.push_back(formats.fields().all()[field].key);
  return keys;
}

/// The role of every key that such samples can have.
nb::typed<nb::dict, nb::str, nb::str> roles_of_keys(const Config& config, bool ego) {
  constexpr std::array names = {"input", "target", "goal", "identity"};
  nb::dict roles;
  const Formats formats(config);
  for (const std::size_t place : formats.fields().offered(ego)) {
    const Field& field = formats.fields().all()[place];
    roles[field.key.c_str()] = names.at(static_cast<std::size_t>(field.role));
  }
  return roles;
}

/// For each key: the ragged axis of its rows and the one that it indexes, either of which may be "", whether the ragged
/// axis comes last, and the length of its strings.
auto key_layouts(const Config& config) {
  const Formats formats(config);
  const Fields& fields = formats.fields();
  const auto name_of = [&](RaggedAxis axis) { return axis ? fields.axes()[axis.number].name : ""; };
  std::map<std::string, std::tuple<std::string, std::string, bool, std::int64_t>> keys;
  for (const Field& field : fields.all()) {
    if (field.presence == Presence::never) continue;
    keys[field.key] = {name_of(field.ragged), name_of(field.indexes), field.is_ragged_last,
                       field.is_text ? field.shape.back() : 0};
  }
  return keys;
}

void bind_config(nb::module_& module) {
  nb::enum_<LayerKind>(module, "LayerKind")
      .value("other_agents", LayerKind::other_agents)
      .value("subject", LayerKind::subject)
      .value("default_map", LayerKind::default_map)
      .value("configured", LayerKind::configured)
      .value("satellite", LayerKind::satellite)
      .value("blank", LayerKind::blank);
  nb::class_<ImageLayer>(module, "ImageLayer")
      .def_ro("kind", &ImageLayer::kind)
      .def_ro("first_channel", &ImageLayer::first_channel)
      .def_ro("channels", &ImageLayer::channels)
      .def("shows_boxes", &ImageLayer::shows_boxes);
  nb::class_<Config>(module, "Config")
      .def_ro("future_num_frames", &Config::future_num_frames)
      .def_ro("future_step_size", &Config::future_step_size)
      .def_ro("step_time", &Config::step_time)
      .def_ro("filter_agents_threshold", &Config::filter_agents_threshold)
      .def("image_shape",
           [](const Config& config) {
             const ImageShape shape = image_shape(config);
             return std::tuple(shape.channels, shape.height, shape.width);
           })
      .def("usual_keys", &usual_keys)
      .def("settings_text", &settings_text)
      .def("roles", &roles_of_keys)
      .def("key_layouts", &key_layouts)
      .def("image_layers", &image_layers)
      .def("layer_looks", &looks_as_tuples);
  module.def("parse_config", &parse_config);
  nb::list names;
  for (const FormatType* format : format_table()) names.append(format->name);
  module.attr("formats") = names;
}

void bind_source(nb::module_& module) {
  using Path = const std::filesystem::path&;
  nb::class_<Source>(module, "Source")
      .def("__init__",
           [](Source* source, const Config& config, Path root, Path path, bool skip_broken, Path python,
              const nb::bytes& importers) {
             new (source) Source{.config = config,
                                 .data_root = root,
                                 .path = path,
                                 .skip_broken = skip_broken,
                                 .python = python,
                                 .importers = {importers.c_str(), importers.size()}};
           })
      // They are bytes, because pathlib would drop a slash of a URL.
      .def("absolute_paths", [](const Source& given) {
        const Source found = with_absolute_paths(given);
        return std::pair(nb::bytes(found.data_root.c_str()), nb::bytes(found.path.c_str()));
      });
  nb::enum_<Tracks>(module, "Tracks")
      .value("scored", Tracks::scored)
      .value("focal", Tracks::focal)
      .value("all", Tracks::all);
}

}  // namespace

void bind_dataset(nb::module_& module) {
  bind_config(module);
  bind_source(module);
  module.def("open_many", &open_many);
  module.attr("unstated_source") = Dataset::unstated_source;
  nb::class_<Dataset>(module, "Dataset")
      .def_static("ego", [](const Source& source) { return open_interruptibly(source, Dataset::ego); })
      .def_static("agents", &open_agents, "source"_a, "tracks"_a, "every_frame"_a, "chop"_a.none(), "history"_a.none(),
                  "future"_a.none())
      .def_static("scenes", &open_scenes, "source"_a, "every_frame"_a, "history"_a.none(), "future"_a.none())
      .def_static("masked_agents",
                  [](const Source& source, const Column<std::uint8_t>& mask) {
                    return open_interruptibly(source, Dataset::masked_agents, std::span(mask.data(), mask.size()));
                  })
      .def_static("concat", [](const std::vector<Dataset>& parts) { return Dataset::concat(parts); })
      .def("subset",
           [](const Dataset& dataset, const Column<std::int64_t>& indices) { return dataset.subset(copy_of(indices)); })
      .def("every_nth_frame", &Dataset::every_nth_frame, nb::call_guard<WithoutGil>())
      .def("config", &DatasetInternals::config)
      .def("all_rows", &DatasetInternals::all_rows)
      .def("joins_different_sources", &DatasetInternals::joins_different_sources)
      .def("chooses_agent_capacity", &DatasetInternals::chooses_agent_capacity)
      .def("follows_l5kit", &DatasetInternals::follows_l5kit)
      .def("data_version", &DatasetInternals::data_version)
      .def("require_unchanged", &DatasetInternals::require_unchanged)
      .def("__len__", &Dataset::size)
      .def("describe", &describe_samples)
      .def("scene_indices", [](const Dataset& dataset, std::int64_t scene,
                               std::int64_t source) { return numpy_of(dataset.scene_indices(scene, source)); })
      .def("frame_indices", [](const Dataset& dataset, std::int64_t frame,
                               std::int64_t source) { return numpy_of(dataset.frame_indices(frame, source)); })
      .def("find", &Dataset::find)
      .def("scenario_id", [](const Dataset& dataset, std::int64_t scene,
                             std::int64_t source) { return text_of(dataset.scenario_id(scene, source)); })
      .def("original_track_id",
           [](const Dataset& dataset, std::int64_t scene, std::int64_t track, std::int64_t source) {
             return text_of(dataset.original_track_id(scene, track, source));
           })
      .def("skipped", [](const Dataset& dataset) {
        nb::typed<nb::list, nb::str> lines;
        for (const std::string& line : dataset.skipped()) lines.append(text_of(line));
        return lines;
      });
}

}  // namespace rasterfeed::python
