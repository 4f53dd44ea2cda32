#include "producer/sources/waymo/waymo.h"

#include <fnmatch.h>

#include "common/base/log.h"
#include "producer/sources/formats/tfrecord.h"
#include "producer/sources/store/in_order.h"
#include "producer/sources/waymo/waymo_scenario.h"

namespace rasterfeed {
namespace {

/// It is the wrong download, not a broken scenario, so it is never skipped.
void refuse_tf_example(const fs::path& shard) {
  std::string first;
  try {
    first = tfrecord::read(shard, 0);
  } catch (const Error&) {
    return;  // The import names this in its turn.
  }
  if (!is_tf_example(first)) return;
  fail_input(
      "{}: this is the tf_example form of Waymo Open Motion; download the Scenario form, from the bucket's folder "
      "uncompressed/scenario/",
      shard.string());
}

class WaymoReader : public ScenarioReader {
 public:
  explicit WaymoReader(const std::vector<fs::path>& shards) : shards_(shards) {
    const auto list = [this](std::size_t shard) {
      refuse_tf_example(shards_[shard]);
      return tfrecord::list(shards_[shard]);
    };
    make_in_order("listing records", shards_.size(), list, [this](const std::vector<std::uint64_t>& starts) {
      first_records_.push_back(starts_.size());
      starts_.insert(starts_.end(), starts.begin(), starts.end());
    });
  }

  std::size_t size() const override { return starts_.size(); }
  Scenario read(std::size_t number) const override {
    return parse_waymo_scenario(tfrecord::read(path_of(number), starts_[number]));
  }
  fs::path path_of(std::size_t number) const override { return shards_[shard_of(number)]; }
  std::string place_of(std::size_t number) const override {
    return fmt::format("{}: record {}", path_of(number).string(), number - first_records_[shard_of(number)]);
  }

 private:
  std::size_t shard_of(std::size_t number) const {
    return std::ranges::upper_bound(first_records_, number) - first_records_.begin() - 1;
  }

  std::vector<fs::path> shards_;
  std::vector<std::size_t> first_records_;
  std::vector<std::uint64_t> starts_;
};

}  // namespace

bool is_shard_name(const std::string& name) {
  const auto matches = [&name](const char* pattern) { return ::fnmatch(pattern, name.c_str(), FNM_PERIOD) == 0; };
  return matches("*.tfrecord") || matches("*.tfrecords") || matches("*.tfrecord*-of-*[0-9]");
}

std::vector<fs::path> list_shards(const fs::path& source) {
  if (!fs::is_directory(source)) return {source};
  std::vector<fs::path> shards;
  for (const auto& entry : fs::directory_iterator(source)) {
    if (is_shard_name(entry.path().filename())) shards.push_back(entry.path());
  }
  std::ranges::sort(shards);
  const std::string last = shards.empty() ? "" : shards.back().filename();
  if (const std::size_t at = last.rfind("-of-"); at != std::string::npos) {
    const std::uint64_t whole = std::strtoull(last.c_str() + at + 4, nullptr, 10);
    if (shards.size() < whole) log::info("{} holds {} of {} shards", one_line(source.string()), shards.size(), whole);
  }
  return shards;
}

std::unique_ptr<ScenarioReader> open_waymo(const std::vector<fs::path>& shards) {
  return std::make_unique<WaymoReader>(shards);
}

}  // namespace rasterfeed
