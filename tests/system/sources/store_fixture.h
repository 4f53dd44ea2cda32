#pragma once

#include <algorithm>

#include "common/store/store.h"
#include "demo/zarr_writer.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {

/// Two scenes of 4 and 3 frames. Agent row n lies at x = n + shift.
inline std::vector<demo::Scene> two_scenes(double shift = 0) {
  std::vector<demo::Scene> scenes = {empty_scene(4), empty_scene(3)};
  scenes[1].host = "höst-車";
  for (demo::Scene& scene : scenes) {
    for (demo::Frame& frame : scene.frames) {
      for (const std::uint64_t track : {3ULL, 1ULL << 40}) frame.agents.push_back(car(track, shift++, -2, 0.5F));
    }
  }
  return scenes;
}

class Store : public Sandbox {
 protected:
  /// The cache's entries whose names end in `ending`.
  std::vector<fs::path> entries(std::string_view ending) const {
    std::vector<fs::path> found;
    std::error_code ignored;
    for (const auto& item : fs::directory_iterator(cache, ignored)) {
      for (const auto& entry : fs::directory_iterator(item, ignored)) {
        if (entry.path().string().ends_with(ending)) found.push_back(entry);
      }
    }
    return found;
  }
  /// The scenes that were built last.
  fs::path store() const {
    std::vector<fs::path> stores = entries("-scenes");
    std::ranges::sort(stores, std::greater(), [](const fs::path& store) { return fs::last_write_time(store); });
    return stores.at(0);
  }

  void expect_two_scenes(double shift = 0) const {
    EXPECT_EQ(Dataset::all_agents(source).size(), 14);
    const Scenes scenes(store());
    EXPECT_EQ(scenes.scene_frames[1].begin, 4U);
    EXPECT_STREQ(scenes.scene_host[1].data(), "höst-車");
    EXPECT_EQ(scenes.frame_timestamp[6], 200'001'000);
    for (std::uint64_t row = 0; row < 14; ++row) {
      const Place place = scenes.place_of_agent(row);
      EXPECT_EQ(place.frame, row / 2);
      EXPECT_EQ(scenes.track_id_of(place.scene, row), row % 2 == 0 ? 3 : 1ULL << 40);
      EXPECT_EQ(scenes.agent_centroid[row], (Point{static_cast<double>(row) + shift, -2}));
      EXPECT_EQ(scenes.agent_extent[row], (Extent{4, 2, 1.5}));
      EXPECT_EQ(scenes.agent_yaw[row], 0.5F);
      EXPECT_EQ(scenes.agent_probability[row], 1);
      EXPECT_EQ(scenes.agent_class[row], AgentClass::car);
    }
    EXPECT_TRUE(entries("unfinished").empty());
  }

  ::testing::AssertionResult is_refused(std::string_view part) const {
    const auto result = refuses([this] { Dataset::all_agents(source); }, part);
    EXPECT_TRUE(entries("-scenes").empty() && entries("unfinished").empty());
    return result;
  }

  /// Writes the agents as one plain chunk, and returns it.
  std::string plain_agents() const {
    demo::write_zarr(zarr, two_scenes(), {.chunk_rows = 14, .compressor = "none"});
    return text_of(zarr / "agents/0");
  }

  Source source = write_scenes(data, two_scenes());
  const fs::path zarr = data / source.path;
};

}  // namespace rasterfeed::test
