#pragma once

#include "common/protocol/stream_spec.h"
#include "formats/core/format.h"

namespace rasterfeed {

/// Every format of this build.
std::span<const FormatType* const> format_table();

/// Every config key that any format reads, and the keys that all formats share.
std::vector<ConfigKey> all_config_keys();

/// All the formats of one config, together with the keys that every sample can have.
class Formats {
 public:
  explicit Formats(Config config);
  Formats(const Formats&) = delete;

  const Config& config() const { return config_; }
  const Fields& fields() const { return fields_; }
  const CommonKeys& common() const { return common_; }
  const std::vector<std::unique_ptr<Format>>& chosen() const { return chosen_; }

  Needs needs() const;
  bool needs_map() const { return draws_map(config_) || needs().stores.features; }

  void write(const View& view, Record& record) const {
    common_.write(view, record);
    for (const auto& format : chosen_) format->write(view, record);
    record.check_indices();
  }

 private:
  Config config_;
  Fields fields_;
  CommonKeys common_{config_, fields_};
  std::vector<std::unique_ptr<Format>> chosen_;
};

/// A stream of these sources, whose records have this layout.
StreamSpec stream_spec(std::vector<SourceSpec> sources, const RecordLayout& layout, bool with_picture);
/// A stream of these sources. It has the given groups of keys, or else those that a batch has by default.
StreamSpec stream_spec(std::vector<SourceSpec> sources, std::optional<Groups> groups = {});

}  // namespace rasterfeed
