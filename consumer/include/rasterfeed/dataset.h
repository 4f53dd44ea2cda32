#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rasterfeed/config.h"
#include "rasterfeed/perturbation.h"

namespace rasterfeed {

/// A dataset of any kind that docs/datasets.md lists, on a disk or in a bucket.
struct Source {
  Config config = {};
  std::filesystem::path data_root = {};  ///< Empty: the folder in L5KIT_DATA_FOLDER.
  /// Absolute, a URL, or within `data_root`. If `data_root` is empty, it may also be within the working folder.
  std::filesystem::path path = {};
  /// Called about ten times a second while a store is built. If it throws, the build is abandoned.
  std::function<void()> while_waiting = {};
  bool skip_broken = false;  ///< Leaves broken scenarios out, and lists them in Dataset::skipped.
  /// The Python that runs importers and reaches buckets. Empty: the one in RASTERFEED_PYTHON, else python3.
  std::filesystem::path python = {};
  /// The importers that a Python program has registered. C++ programs name theirs in RASTERFEED_IMPORTERS instead.
  std::string importers = {};
};

/// Which of a scenario's tracks are samples.
enum class Tracks {
  scored,  ///< Argoverse's scored and focal tracks; Waymo's tracks to predict; for Lyft, l5kit's selection.
  focal,
  all,
};

struct AgentSelection {
  int min_frame_history = 10;
  int min_frame_future = 1;
  Tracks tracks = Tracks::scored;
  /// A scenario with a present frame has its samples only there, unless this is set.
  bool every_frame = false;
  /// At a present frame these take the place of the two minimums above, so that no track of a submission is lost.
  int min_present_history = 0;
  int min_present_future = 0;

  /// These set a minimum that holds at every frame, the present one included.
  void require_history(int frames) { min_frame_history = min_present_history = frames; }
  void require_future(int frames) { min_frame_future = min_present_future = frames; }
};

/// The Lyft competition's validation set, as l5kit's create_chopped_dataset makes it.
struct Chop {
  int frames = 100;  ///< The samples are the agents in the last of each scene's first so many frames.
  int min_frame_future = 10;
  bool keep_future = true;  ///< If false, samples have no targets, as in l5kit's chopped copy.
  Tracks tracks = Tracks::scored;
  int min_frame_history = 0;
};

/// Identifies a sample without drawing it.
struct SampleInfo {
  std::int64_t source;  ///< The source's index in the join. A source that is joined twice has two indices.
  std::int64_t scene_index;
  std::int64_t frame_index;  ///< Within its scene.
  std::int64_t timestamp;
  std::int64_t track_id;  ///< -1 for the ego.
  AgentClass agent_class;
};

/// A numbered list of samples. It is immutable, cheap to copy, and safe to share between threads.
/// Opening one builds its store if that is not in the cache. It serves the data as it was then, or throws.
class RASTERFEED_API Dataset {
 public:
  /// SceneDataset: the samples that the section `scene` of the source's config asks for. `load_config("scene")` has its
  /// defaults. The section's `subjects`, unless it is `scored`, takes the place of the selection's `tracks`.
  static Dataset scenes(const Source& source, const AgentSelection& selection = {});
  /// l5kit's AgentDataset, with its length and numbering. For scenarios, the tracks that `selection` names.
  static Dataset agents(const Source& source, const AgentSelection& selection = {});
  /// The agent rows whose byte in `mask` is not 0. The config's own filters hold too.
  static Dataset masked_agents(const Source& source, std::span<const std::uint8_t> mask);
  /// Every row of the agents table. Those under the threshold cannot be drawn.
  static Dataset all_agents(const Source& source);
  static Dataset chopped_agents(const Source& source, const Chop& chop = {});
  /// l5kit's EgoDataset.
  static Dataset ego(const Source& source);

  /// Concatenates datasets. The parts must have samples of the same shapes and types.
  static Dataset concat(std::span<const Dataset> parts);
  Dataset subset(std::vector<std::int64_t> indices) const;
  /// The samples whose frame_index is a multiple of `n`, and those at a scenario's present frame or at a chop. In a
  /// source that would be left without samples, the frames count from each scene's first sample instead.
  Dataset every_nth_frame(std::int64_t n) const;
  /// The same samples, perturbed; with null, not perturbed. Each epoch copies the perturbation when it begins, so the
  /// caller may keep the pointer and change the values between epochs.
  Dataset perturbed(const std::shared_ptr<const Perturbation>& perturbation) const;

  std::int64_t size() const;
  /// Channels, height and width.
  std::array<int, 3> image_shape() const;
  /// Here and wherever an index is taken, a negative one counts from the end.
  SampleInfo info(std::int64_t index) const;

  /// A hash of the samples and their order. It does not depend on the data's path, or on how the samples are drawn.
  /// It takes time in proportion to size().
  std::uint64_t fingerprint() const;

  /// Each source numbers its own scenes, so the lookups below take a sample's `source`, from info() or from the batch
  /// key of that name. Without it they throw, unless the dataset is made of only one source.
  static constexpr std::int64_t unstated_source = INT64_MIN;

  /// The indices of the samples in one scene or frame. Frames count through the whole source, as in l5kit.
  std::vector<std::int64_t> scene_indices(std::int64_t scene, std::int64_t source = unstated_source) const;
  std::vector<std::int64_t> frame_indices(std::int64_t frame, std::int64_t source = unstated_source) const;
  /// The index of the first sample of that track, or of the ego for -1.
  std::int64_t find(std::int64_t scene, std::int64_t frame_index, std::int64_t track_id,
                    std::int64_t source = unstated_source) const;

  /// The dataset's own names, for a submission. For Lyft they are the numbers as text.
  std::string scenario_id(std::int64_t scene, std::int64_t source = unstated_source) const;
  std::string original_track_id(std::int64_t scene, std::int64_t track_id, std::int64_t source = unstated_source) const;
  /// For each scenario that Source::skip_broken left out, a line with its file and its fault.
  std::vector<std::string> skipped() const;

  struct Impl;

 private:
  friend class Loader;
  friend struct LoaderInternals;
  friend struct DatasetInternals;
  explicit Dataset(Impl impl);
  std::shared_ptr<const Impl> impl_;
};

}  // namespace rasterfeed
