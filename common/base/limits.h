#pragma once

#include <cstddef>
#include <cstdint>

/// Every limit on users' input. docs/operations.md lists them.
namespace rasterfeed::limits {

inline constexpr int raster_side = 4096;
inline constexpr int channels = 1024;
inline constexpr std::size_t image_bytes = 112 << 20;  // Software GL's buffers end at 128 MiB.
inline constexpr int history_frames = 500;
inline constexpr int future_frames = 1000;
inline constexpr int step_size = 1000;
inline constexpr double min_pixel_size = 0.001;
inline constexpr double max_pixel_size = 1000;
inline constexpr double ego_center = 100;
inline constexpr std::size_t config_bytes = 1 << 20;
inline constexpr int config_nesting = 64;
inline constexpr int config_values = 100'000;
inline constexpr int vector_elements = 16384;  // Agents, lanes, crosswalks or polylines in a sample.
inline constexpr int vector_points = 1000;     // In one of those elements of the map.
inline constexpr double vector_metres = 1e6;
inline constexpr std::size_t attribute_keys = 64;
inline constexpr std::size_t record_bytes = 64 << 20;
inline constexpr std::size_t ragged_bytes = 512 << 20;  // Of the rows that one sample really has.

inline constexpr std::size_t batch_size = 65536;
inline constexpr int workers = 1024;
inline constexpr std::size_t sources = 8192;

inline constexpr std::uint64_t agents_a_frame = 10000;
inline constexpr std::uint64_t rows_a_scene = 4'000'000;
inline constexpr std::size_t chunk_bytes = 1 << 30;
inline constexpr std::size_t map_bytes = 1 << 30;
inline constexpr std::size_t map_elements = 1'000'000;
inline constexpr std::size_t map_points = 16'000'000;
inline constexpr std::size_t points_a_shape = 4095;

// Limits on scenarios.
inline constexpr std::size_t name_bytes = 255;
inline constexpr std::size_t scenario_bytes = 1 << 28;
inline constexpr std::size_t points_a_map = 4'000'000;
inline constexpr double metres_from_origin = 1e8;
inline constexpr double box_metres = 1000;
inline constexpr std::size_t route_lanes = 4096;  // python/rasterfeed/_logs/maps.py has the same.

// Limits on rollouts and perturbations.
inline constexpr double metres_from_recording = 10'000;
inline constexpr std::size_t edit_bytes = 1 << 30;

}  // namespace rasterfeed::limits
