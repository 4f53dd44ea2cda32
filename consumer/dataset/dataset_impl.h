#pragma once

#include "common/protocol/messages.h"
#include "consumer/dataset/open_source.h"

namespace rasterfeed {

using SharedSource = std::shared_ptr<const OpenSource>;

/// A dataset is a function from an index to a row of one of the sources that the user listed. That list may name the
/// same data many times, as a join of many subsets does. Renderers are told only of the distinct sources, so a source
/// has two numbers: users see its index in `listed`, and a SampleRef holds its index in `sources`.
struct Dataset::Impl {
  struct ListedSource {
    std::uint32_t number = 0;  ///< An index into `sources`.
    /// When the manifest of the user's own logs was written. Other sources have none: they are read from the cache.
    std::optional<fs::file_time_type> logs_written;
    std::shared_ptr<const Perturbation> perturbation = nullptr;
    /// If not 0, samples are of each scene's first so many frames. Only their targets reach beyond.
    std::uint64_t chop = 0;
    /// The dataset from which indices or a mask first chose this source's samples, and this source's list index in it.
    /// Null if none did. Closed loops stay out of the frames that such a choice left out.
    std::shared_ptr<const Impl> chosen_from = nullptr;
    std::uint32_t list_index_there = 0;
  };
  struct Entry {
    std::uint64_t row = 0;  ///< An agent row, or a frame row if `ego`.
    std::uint32_t list_index = 0;
  };

  std::vector<SharedSource> sources;
  std::vector<ListedSource> listed;
  bool ego = false;
  std::int64_t size = 0;
  std::function<Entry(std::int64_t)> entry;  ///< Does not check the index.
  bool ascending = true;                     ///< Whether the entries are sorted by list index, then by row.
  std::uint64_t data_version = 0;            ///< A hash of all the stored data that the samples are made of.
  int agent_capacity = 0;                    ///< The `max_agents` for sources whose config has none.

  const OpenSource& source_at(std::size_t list_index) const { return *sources[listed[list_index].number]; }

  bool needs_agent_capacity() const { return sources[0]->formats.needs().room_for_agents; }

  /// The config of one of `sources` in this dataset. Unlike the source's own, it has `max_agents` filled in.
  Config config(std::size_t number = 0) const;
  SourceSpec spec(std::size_t number) const;

  /// Throws unless the user's list has such a source. Dataset::unstated_source means the first, and is refused if
  /// another could have been meant.
  std::size_t checked_list_index(std::int64_t source) const;
  /// A scene's length, or where it is chopped.
  std::int64_t frames_in(std::size_t list_index, std::uint64_t scene) const;

  /// The first index at or past that row of that source. It needs `ascending`, or a source without `chosen_from`.
  std::int64_t first_from(std::int64_t list_index, std::uint64_t row) const;
  Place place_of(Entry sample) const;
  /// The rows that can be samples of a frame or of a scene, which count through the source.
  Rows rows_of_frame(std::size_t list_index, std::uint64_t frame) const;
  Rows rows_of_scene(std::size_t list_index, std::uint64_t scene) const;
  /// Whether the scene goes on for all of the sample's future.
  bool has_whole_future(std::int64_t index) const;
  /// The same index counted from the start. Throws unless the index lies in the dataset.
  std::int64_t normalised(std::int64_t index) const;
  std::uint32_t list_index_of(std::int64_t index) const { return entry(normalised(index)).list_index; }
  SampleRef operator[](std::int64_t index) const {
    const Entry found = entry(normalised(index));
    return {.row = found.row, .source = listed[found.list_index].number, .ego = ego};
  }

  /// A user's own logs are mapped where they lie, so copying other logs over them changes what this process reads.
  /// These throw if that has happened to one source, or to the sources of some samples.
  void require_unchanged(std::size_t list_index) const;
  void require_unchanged(std::span<const std::int64_t> indices) const;
};

/// Throws an error of the kind `index` unless 0 <= number < count.
void require_within(std::int64_t number, std::uint64_t count, std::string_view what);

/// The ego is a car, unless an agent row says otherwise.
AgentClass ego_class(const Scenes& scenes, Place place);

/// The source's own name for a scene. A source without names numbers them.
std::string scene_name(const OpenSource& source, std::uint64_t scene);

void require_ego(const OpenSource& source, std::uint64_t scene);

/// What ListedSource::logs_written would be now.
std::optional<fs::file_time_type> logs_write_time(const OpenSource& source);

}  // namespace rasterfeed
