#pragma once

#include <memory>
#include <span>

#include "common/base/limits.h"
#include "common/base/wire.h"
#include "common/config/misplaced_keys.h"
#include "common/config/store_needs.h"
#include "common/config/yaml_section.h"
#include "formats/core/common_keys.h"
#include "formats/core/sketch.h"
#include "formats/core/subject_choice.h"

/// A *format* is one kind of sample, such as l5kit's raster or MTR's input. It reads its settings from the config,
/// declares its keys, and writes their values from a World. examples/nearby is the smallest whole format.
namespace rasterfeed {

/// What a format's samples read.
struct Needs {
  StoreNeeds stores = {};
  /// The other agents in every frame of the history and the future. Otherwise a World may hold only the present and
  /// the frames next to it.
  bool agent_paths = false;
  /// Whether samples have an axis over all agents of the history. The config or else the dataset sets its `max_agents`.
  bool room_for_agents = false;
  /// The file's own values, uncorrected. No state is then extrapolated or edited, and frames count as steps.
  bool recorded = false;
};

/// The arguments of a format's constructor. All of them outlive the format.
struct FormatContext {
  const Config& config;
  Fields& fields;
  const CommonKeys& common;  ///< Written before the format's own keys, so write() may read them.
};

/// A format with one config's settings. Its constructor declares its keys.
class Format {
 public:
  virtual ~Format() = default;

  virtual Needs needs() const { return {}; }

  /// The result must depend only on the view, since any renderer may get any sample. Many threads call this at once.
  virtual void write(const View& view, Record& record) const = 0;

  virtual std::optional<SubjectChoice> subjects() const { return std::nullopt; }
  /// The format's section of the config as YAML, with the defaults filled in, if users can ask for that.
  virtual std::string settings_text() const { return {}; }

  /// Whether select() could leave a sample out.
  virtual bool selects(bool /*ego*/) const { return false; }
  /// Given the classes of a scene's subjects, clears `kept` for those that are to have no sample.
  virtual void select(std::uint64_t /*scene*/, std::span<const AgentClass> /*subjects*/,
                      std::vector<bool>& /*kept*/) const {}

  /// How `rasterfeed preview` shows the format's keys. Without a style, the preview leaves them out.
  virtual std::optional<SketchStyle> sketch_style() const { return std::nullopt; }
  virtual void sketch(const SampleValues& /*sample*/, Sketch& /*sketch*/) const {}
};

/// A row of the table of formats.
struct FormatType {
  std::string_view name;  ///< As in the config's `sample_params.inputs`.
  /// Every key that it reads from a config, so that one which is misspelt or misplaced is refused.
  std::span<const ConfigKey> config_keys = {};
  /// Whether a config that names no format is meant for this one.
  bool (*is_implied)(const YamlNode& config) = nullptr;
  std::string_view family = {};           ///< One config may serve several formats of a family, as l5kit's do.
  std::string_view foreign_section = {};  ///< A part of the model's own config, whose keys have the same names as ours.

  // format_type() fills these in.
  std::string (*parse)(const ConfigFile& file, Config& config) = nullptr;
  std::unique_ptr<Format> (*make)(std::string_view settings, const FormatContext& context) = nullptr;
};

/// Completes the row of a subclass of Format that has these three members:
///
///   struct Settings;  Numbers, strings and vectors. They travel to the renderers inside the Config.
///   static Settings parse(const ConfigFile&, Config&);
///   a constructor that takes (Settings, const FormatContext&)
template <typename Own>
constexpr FormatType format_type(FormatType type) {
  // Member by member, because the padding between them would make equal settings differ.
  type.parse = [](const ConfigFile& file, Config& config) {
    std::string bytes;
    boost::pfr::for_each_field(Own::parse(file, config), [&bytes](const auto& member) { wire::append(bytes, member); });
    return bytes;
  };
  type.make = [](std::string_view bytes, const FormatContext& context) -> std::unique_ptr<Format> {
    typename Own::Settings settings{};
    if (bytes.empty() && !std::is_empty_v<typename Own::Settings>) {
      fail_input("the config has a format without its settings; take the config from load_config or parse_config");
    }
    boost::pfr::for_each_field(settings, [&bytes](auto& member) { wire::take(bytes, member); });
    return std::make_unique<Own>(std::move(settings), context);
  };
  return type;
}

}  // namespace rasterfeed
