#include "consumer/dataset/selected_frames.h"

#include <algorithm>
#include <span>

namespace rasterfeed {
namespace {

/// The runs of one scene's frames between those that are held out.
struct SceneRuns {
  std::uint64_t scene;
  std::vector<Rows> runs = {};
  bool has_lone_frame = false;
};

bool had_samples(const Dataset::Impl::ListedSource& source, std::uint64_t frame_row) {
  const Dataset::Impl& before = *source.chosen_from;
  const Rows rows = before.rows_of_frame(source.list_index_there, frame_row);
  const std::int64_t index = before.first_from(source.list_index_there, rows.begin);
  if (index == before.size) return false;
  const Dataset::Impl::Entry next = before.entry(index);
  return next.list_index == source.list_index_there && next.row < rows.end;
}

/// `frame_rows` are the scene's frames that have a sample. They ascend, and count through the source.
SceneRuns runs_in(const Dataset::Impl& dataset, std::uint32_t list_index, std::uint64_t scene,
                  std::span<const std::uint64_t> frame_rows) {
  const std::uint64_t first_row = dataset.source_at(list_index).scenes.scene_frames[scene].begin;
  const auto frames = static_cast<std::uint64_t>(dataset.frames_in(list_index, scene));
  SceneRuns found{scene};
  bool holds_some_out = false;
  int in_run = 0;  // The selected frames since the last one that was held out.
  auto next = frame_rows.begin();
  for (std::uint64_t frame = 0; frame < frames; ++frame) {
    if (next != frame_rows.end() && *next == first_row + frame) {
      if (in_run == 0) found.runs.push_back({holds_some_out ? frame : 0, 0});
      found.runs.back().end = frame + 1;
      ++in_run;
      ++next;
    } else if (had_samples(dataset.listed[list_index], first_row + frame)) {
      found.has_lone_frame |= in_run == 1;
      holds_some_out = true;
      in_run = 0;
    }
  }
  if (in_run > 0) found.runs.back().end = frames;
  found.has_lone_frame |= in_run == 1 && holds_some_out;
  return found;
}

/// Joins all of a scene's runs into one. It reaches an end of the scene that is no further off than the widest gap
/// within it. A single sample stands for its whole scene.
Rows bridged(const SceneRuns& scene, std::uint64_t frames) {
  const std::vector<Rows>& runs = scene.runs;
  if (runs.size() == 1 && scene.has_lone_frame) return {0, frames};
  std::uint64_t widest = 0;
  for (std::size_t i = 1; i < runs.size(); ++i) widest = std::max(widest, runs[i].begin - runs[i - 1].end);
  return {runs.front().begin <= widest ? 0 : runs.front().begin,
          frames - runs.back().end <= widest ? frames : runs.back().end};
}

void add_chosen_frames(const Dataset::Impl& dataset, std::uint32_t list_index, std::vector<std::uint64_t> frame_rows,
                       std::vector<SelectedFrames>& selected) {
  std::ranges::sort(frame_rows);
  frame_rows.erase(std::unique(frame_rows.begin(), frame_rows.end()), frame_rows.end());
  const Offsets& scene_frames = dataset.source_at(list_index).scenes.scene_frames;
  std::vector<SceneRuns> scenes;
  for (auto first = frame_rows.begin(); first != frame_rows.end();) {
    const std::uint64_t scene = scene_frames.owner_of(*first);
    const auto end = std::lower_bound(first + 1, frame_rows.end(), scene_frames[scene].end);
    scenes.push_back(runs_in(dataset, list_index, scene, {first, end}));
    first = end;
  }
  const bool is_scattered = 2 * std::ranges::count(scenes, true, &SceneRuns::has_lone_frame) > std::ssize(scenes);
  for (SceneRuns& scene : scenes) {
    if (is_scattered) scene.runs = {bridged(scene, dataset.frames_in(list_index, scene.scene))};
    for (const Rows& run : scene.runs) selected.push_back({list_index, scene.scene, run.begin, run.end});
  }
}

}  // namespace

std::vector<SelectedFrames> selected_frames(const Dataset::Impl& dataset) {
  std::vector<SelectedFrames> selected;
  std::vector<std::vector<std::uint64_t>> chosen_frame_rows(dataset.listed.size());
  for (std::int64_t index = 0; index < dataset.size;) {
    const Dataset::Impl::Entry sample = dataset.entry(index);
    const std::uint32_t source = sample.list_index;
    if (!dataset.listed[source].chosen_from) {
      const std::uint64_t scene = dataset.place_of(sample).scene;
      selected.push_back({source, scene, 0, static_cast<std::uint64_t>(dataset.frames_in(source, scene))});
      index = dataset.first_from(source, dataset.rows_of_scene(source, scene).end);
      continue;
    }
    std::vector<std::uint64_t>& frame_rows = chosen_frame_rows[source];
    // A frame's samples mostly follow each other, and finding a row's frame is the slow part.
    const Rows last = frame_rows.empty() ? Rows{} : dataset.rows_of_frame(source, frame_rows.back());
    if (sample.row < last.begin || sample.row >= last.end) frame_rows.push_back(dataset.place_of(sample).frame);
    ++index;
  }
  for (std::uint32_t source = 0; source < chosen_frame_rows.size(); ++source) {
    add_chosen_frames(dataset, source, std::move(chosen_frame_rows[source]), selected);
  }
  std::ranges::sort(selected);
  return selected;
}

}  // namespace rasterfeed
