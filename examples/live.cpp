// Draws live poses as a car would: no dataset, no other process, and a map of the caller's own.
//
//   rasterfeed-live CONFIG [PICTURE.pgm]
//
// A car follows a van up to a light that turns red. The program prints how long a sample takes, and writes the last
// sample's channels side by side.
#include <rasterfeed/live.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>

namespace {

using namespace rasterfeed;

std::vector<MapElement> street() {
  using enum MapElement::Kind;
  return {{.kind = lane, .points = {{-60, 1.8}, {40, 1.8}}, .right = {{-60, -1.8}, {40, -1.8}}, .id = "approach"},
          {.kind = lane, .points = {{40, 1.8}, {120, 1.8}}, .right = {{40, -1.8}, {120, -1.8}}, .id = "crossing"},
          {.kind = lane, .points = {{120, 1.8}, {-60, 1.8}}, .right = {{120, 5.4}, {-60, 5.4}}, .id = "oncoming"},
          {.kind = crosswalk, .points = {{41, -3}, {45, -3}, {45, 7}, {41, 7}}}};
}

/// Stands in for the car's tracker and its traffic-light detector.
LiveFrame perceive(int tick) {
  const double seconds = tick / 10.0;
  const double van = std::min(15 + 5 * seconds, 36.0);
  return {.agents = {{.track_id = ego_track_id, .pose = {van - 12, 0, 0}, .extent = {4.6F, 1.9F, 1.5F}},
                     {.track_id = 1, .pose = {van, 0, 0}, .extent = {6, 2.1F, 2.5F}, .agent_class = AgentClass::van},
                     {.track_id = 2, .pose = {90 - 8 * seconds, 3.6, 3.14}, .extent = {4.4F, 1.8F, 1.5F}}},
          .lights = {{"crossing", seconds < 2 ? LightColour::green : LightColour::red}},
          .timestamp = tick * 100'000'000LL};
}

void write_picture(const Array& image, const char* path) {
  const std::int64_t channels = image.shape[1];
  const std::int64_t height = image.shape[2];
  const std::int64_t width = image.shape[3];
  std::ofstream file(path, std::ios::binary);
  file << "P5 " << channels * width << ' ' << height << " 255\n";
  for (std::int64_t row = 0; row < height; ++row) {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      file.write(static_cast<const char*>(image.data) + (channel * height + row) * width, width);
    }
  }
  if (!file.flush()) throw Error(ErrorKind::system, std::string("cannot write ") + path);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2 || count > 3) {
    std::fprintf(stderr, "usage: %s CONFIG [PICTURE.pgm]\n", arguments[0]);
    return 2;
  }
  const LiveSampler sampler(load_config(arguments[1]), street(), {.image_dtype = DType::uint8});
  constexpr int ticks = 50;
  std::vector<LiveFrame> frames;
  std::vector<double> milliseconds;
  Batch batch;
  for (int tick = 0; tick < ticks; ++tick) {
    if (std::ssize(frames) == sampler.frames_needed()) frames.erase(frames.begin());
    frames.push_back(perceive(tick));
    const auto start = std::chrono::steady_clock::now();
    batch = sampler.sample(frames);  // The model would run on this.
    milliseconds.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(milliseconds);
  std::printf("%d samples, each in about %.2f ms\n", ticks, milliseconds[ticks / 2]);
  if (count == 3) write_picture(batch["image"], arguments[2]);
  return 0;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
