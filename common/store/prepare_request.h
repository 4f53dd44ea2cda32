#pragma once

#include <string>

#include "common/base/wire.h"
#include "common/store/scenario_columns.h"

/// What a consumer and the program rasterfeed-prepare, which builds stores, tell each other.
namespace rasterfeed {

struct SelectionRule {
  double threshold = 0.5;
  std::uint32_t min_frame_history = 0;
  std::uint32_t min_frame_future = 0;
  std::uint64_t chop_frames = 0;  ///< If not 0, only agents in each scene's frame of this number, counted from 1.
  // The rest is only for scenarios.
  std::uint32_t min_present_history = 0;
  std::uint32_t min_present_future = 0;
  std::uint32_t every_frame = 0;
  TrackRole least_role = TrackRole::scored;
};

struct PrepareRequest {
  std::string cache;
  std::string source;
  std::string map;    ///< Empty if no map is needed; relative if no data folder is known. Only Lyft reads it.
  std::string photo;  ///< Likewise.
  std::string meta;
  std::uint32_t wants_selection = 0;
  SelectionRule rule;
  std::uint32_t skip_broken = 0;
  std::string python;
};

struct PrepareReply {
  std::string scenes;
  std::string maps;
  std::string photo;
  std::string selection;
  ErrorKind error_kind = ErrorKind::internal;
  std::string error;  ///< Empty on success.
};

}  // namespace rasterfeed
