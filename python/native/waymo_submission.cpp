// Reads and writes Waymo's MotionChallengeSubmission. The numbers are the field numbers of motion_submission.proto.
// Python sees the predictions as an array of TrackForecast, and checks them against the data.

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <stdexcept>

#include "bindings.h"
#include "producer/sources/formats/protobuf_fields.h"

namespace rasterfeed::python {
namespace {

using namespace protobuf;
using protozero::pbf_writer;

constexpr int most_modes = 6;
constexpr int trajectory_steps = 16;
constexpr int motion_task = 1;
constexpr int interaction_task = 2;

/// evaluation/_waymo_file.py has the same layout as a NumPy dtype.
struct TrackForecast {
  std::int32_t scenario;  ///< Its place among the scenario ids.
  std::int32_t object_id;
  std::int32_t modes = 0;      ///< Includes the modes after the sixth, although they are dropped.
  float total_confidence = 0;  ///< Also includes the dropped modes.
  float confidences[most_modes] = {};
  float points[most_modes][2][trajectory_steps] = {};
};

struct WaymoSubmission {
  int task = 0;
  std::vector<std::string> scenario_ids;
  std::vector<TrackForecast> tracks;
};

struct WaymoMethod {
  std::string account_name, unique_method_name, affiliation, description, method_link, num_model_parameters;
  std::vector<std::string> authors, public_model_names;
  bool uses_lidar_data = false, uses_camera_data = false, uses_public_model_pretraining = false;
};

float last_float(pbf_reader message, unsigned number) {
  float value = 0;
  while (message.next(number, pbf_wire_type::fixed32)) value = message.get_float();
  return value;
}

/// Adds the Trajectory that is field `number` of `holder`.
void add_mode(TrackForecast& track, pbf_reader holder, unsigned number, float confidence) {
  const bool is_kept = track.modes < most_modes;
  for (const unsigned axis : {0, 1}) {
    int count = 0;
    const auto add = [&](float value) {
      if (is_kept && count < trajectory_steps) track.points[track.modes][axis][count] = value;
      ++count;
    };
    for_each_message(holder, number, [&](pbf_reader trajectory) {
      while (trajectory.next(2 + axis)) {
        if (trajectory.wire_type() == pbf_wire_type::length_delimited) {
          for (const float value : trajectory.get_packed_float()) add(value);
        } else if (trajectory.wire_type() == pbf_wire_type::fixed32) {
          add(trajectory.get_float());
        } else {
          trajectory.skip();
        }
      }
    });
    if (count != trajectory_steps) {
      throw std::invalid_argument("track " + std::to_string(track.object_id) + " has a trajectory with " +
                                  std::to_string(count) + " values in center_" + "xy"[axis] +
                                  "; give 16, one for each half second from 0.5 s to 8 s");
    }
  }
  if (is_kept) track.confidences[track.modes] = confidence;
  track.total_confidence += confidence;
  ++track.modes;
}

void read_single(pbf_reader prediction, std::int32_t scenario, std::vector<TrackForecast>& tracks) {
  TrackForecast track{scenario, static_cast<std::int32_t>(integer_in(prediction, 1))};
  for_each_message(prediction, 2, [&](pbf_reader mode) { add_mode(track, mode, 1, last_float(mode, 2)); });
  if (track.modes > 0) tracks.push_back(track);
}

/// Each mode may name the two tracks in its own order.
void read_joint_mode(pbf_reader mode, std::int32_t scenario, std::vector<TrackForecast>& pair) {
  const char* const fault = "each joint trajectory must name the same two tracks, once each";
  const int earlier_modes = pair.empty() ? 0 : pair[0].modes;
  int count = 0;
  for_each_message(mode, 2, [&](pbf_reader object) {
    const auto id = static_cast<std::int32_t>(integer_in(object, 1));
    if (pair.size() < 2) pair.push_back({scenario, id});
    const auto track = std::ranges::find(pair, id, &TrackForecast::object_id);
    if (track == pair.end() || track->modes != earlier_modes) throw std::invalid_argument(fault);
    add_mode(*track, object, 2, last_float(mode, 3));
    ++count;
  });
  if (count != 2) throw std::invalid_argument(fault);
}

void read_scenario_predictions(pbf_reader message, WaymoSubmission& submission) {
  const auto require_task = [&submission](int task) {
    if (submission.task == 0) submission.task = task;
    if (submission.task != task) {
      throw std::invalid_argument(
          "its kind of prediction does not fit the submission; give single_predictions for MOTION_PREDICTION, and "
          "joint_prediction for INTERACTION_PREDICTION");
    }
  };
  const auto scenario = static_cast<std::int32_t>(submission.scenario_ids.size() - 1);
  for_each_message(message, 2, [&](pbf_reader set) {
    require_task(motion_task);
    for_each_message(set, 1, [&](pbf_reader prediction) { read_single(prediction, scenario, submission.tracks); });
  });
  std::vector<TrackForecast> pair;
  for_each_message(message, 3, [&](pbf_reader joint) {
    require_task(interaction_task);
    for_each_message(joint, 1, [&](pbf_reader mode) { read_joint_mode(mode, scenario, pair); });
  });
  submission.tracks.insert(submission.tracks.end(), pair.begin(), pair.end());
}

WaymoSubmission read_submission(pbf_reader message) {
  WaymoSubmission submission;
  // This is enough if each track has six modes. Growing would hold the tracks twice for a moment.
  submission.tracks.reserve(message.length() / sizeof(TrackForecast));
  submission.task = static_cast<int>(integer_in(message, 2));
  for_each_message(message, 1, [&](pbf_reader scenario) {
    std::string id;
    for (pbf_reader field = scenario; field.next(1, pbf_wire_type::length_delimited);) id = field.get_string();
    const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
    if (id.empty() || id.size() > 255 || !std::ranges::all_of(id, is_plain)) {
      throw std::invalid_argument("entry " + std::to_string(submission.scenario_ids.size()) +
                                  " of scenario_predictions has no scenario_id of plain text");
    }
    submission.scenario_ids.push_back(id);
    try {
      read_scenario_predictions(scenario, submission);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument("scenario " + id + ": " + error.what());
    }
  });
  return submission;
}

void write_trajectory(pbf_writer& holder, unsigned number, const TrackForecast& track, int mode) {
  pbf_writer trajectory(holder, number);
  for (const unsigned axis : {0, 1}) {
    trajectory.add_packed_float(2 + axis, std::begin(track.points[mode][axis]), std::end(track.points[mode][axis]));
  }
}

void write_singles(pbf_writer& scenario, std::span<const TrackForecast> tracks) {
  pbf_writer set(scenario, 2);
  for (const TrackForecast& track : tracks) {
    pbf_writer prediction(set, 1);
    prediction.add_int32(1, track.object_id);
    for (int mode = 0; mode < std::min(track.modes, most_modes); ++mode) {
      pbf_writer scored(prediction, 2);
      write_trajectory(scored, 1, track, mode);
      scored.add_float(2, track.confidences[mode]);
    }
  }
}

void write_joint(pbf_writer& scenario, std::span<const TrackForecast> tracks) {
  pbf_writer joint(scenario, 3);
  for (int mode = 0; mode < std::min(tracks[0].modes, most_modes); ++mode) {
    pbf_writer scored(joint, 1);
    for (const TrackForecast& track : tracks) {
      pbf_writer object(scored, 2);
      object.add_int32(1, track.object_id);
      write_trajectory(object, 2, track, mode);
    }
    scored.add_float(3, tracks[0].confidences[mode]);
  }
}

void write_method(pbf_writer& message, const WaymoMethod& method) {
  const auto add_text = [&message](unsigned number, const std::string& text) {
    if (!text.empty()) message.add_string(number, text);
  };
  add_text(3, method.account_name);
  add_text(4, method.unique_method_name);
  for (const std::string& author : method.authors) add_text(5, author);
  add_text(6, method.affiliation);
  add_text(7, method.description);
  add_text(8, method.method_link);
  message.add_bool(9, method.uses_lidar_data);
  message.add_bool(10, method.uses_camera_data);
  message.add_bool(11, method.uses_public_model_pretraining);
  add_text(12, method.num_model_parameters);
  for (const std::string& name : method.public_model_names) add_text(13, name);
}

/// `tracks` are in the order of their scenarios.
std::string write_submission(const std::vector<std::string>& scenario_ids, std::span<const TrackForecast> tracks,
                             bool joint, const WaymoMethod& method) {
  std::string bytes;
  bytes.reserve(tracks.size_bytes() * 5 / 4);
  pbf_writer message(bytes);
  for (std::int32_t number = 0; number < std::ssize(scenario_ids); ++number) {
    const auto own =
        tracks.first(std::ranges::upper_bound(tracks, number, {}, &TrackForecast::scenario) - tracks.begin());
    tracks = tracks.subspan(own.size());
    pbf_writer scenario(message, 1);
    scenario.add_string(1, scenario_ids[number]);
    if (own.empty()) {
      scenario.add_message(joint ? 3 : 2, "", 0);  // A nested writer would leave an empty message out.
    } else {
      (joint ? write_joint : write_singles)(scenario, own);
    }
  }
  message.add_enum(2, joint ? interaction_task : motion_task);
  write_method(message, method);
  return bytes;
}

}  // namespace

void bind_waymo_submission(nb::module_& module) {
  nb::class_<WaymoMethod>(module, "WaymoMethod")
      .def(nb::init<>())
      .def_rw("account_name", &WaymoMethod::account_name)
      .def_rw("unique_method_name", &WaymoMethod::unique_method_name)
      .def_rw("authors", &WaymoMethod::authors)
      .def_rw("affiliation", &WaymoMethod::affiliation)
      .def_rw("description", &WaymoMethod::description)
      .def_rw("method_link", &WaymoMethod::method_link)
      .def_rw("uses_lidar_data", &WaymoMethod::uses_lidar_data)
      .def_rw("uses_camera_data", &WaymoMethod::uses_camera_data)
      .def_rw("uses_public_model_pretraining", &WaymoMethod::uses_public_model_pretraining)
      .def_rw("public_model_names", &WaymoMethod::public_model_names)
      .def_rw("num_model_parameters", &WaymoMethod::num_model_parameters);
  nb::class_<WaymoSubmission>(module, "WaymoSubmission")
      .def_prop_ro("joint", [](const WaymoSubmission& read) { return read.task == interaction_task; })
      .def_ro("scenario_ids", &WaymoSubmission::scenario_ids)
      .def_prop_ro("tracks", [](WaymoSubmission& read) {
        return nb::ndarray<nb::numpy, std::uint8_t>(read.tracks.data(), {read.tracks.size() * sizeof(TrackForecast)});
      });
  module.def("read_waymo_submission", [](const nb::bytes& content) {
    try {
      return read_submission({content.c_str(), content.size()});
    } catch (const protozero::exception&) {
      throw std::invalid_argument(
          "it is cut short, or is neither a binary MotionChallengeSubmission nor a .tar.gz; unpack a plain .gz first");
    }
  });
  module.def("write_waymo_submission", [](const std::vector<std::string>& scenario_ids,
                                          const Column<std::uint8_t>& tracks, bool joint, const WaymoMethod& method) {
    const auto* first = reinterpret_cast<const TrackForecast*>(tracks.data());
    const std::string bytes =
        write_submission(scenario_ids, {first, tracks.size() / sizeof(TrackForecast)}, joint, method);
    return nb::bytes(bytes.data(), bytes.size());
  });
}

}  // namespace rasterfeed::python
