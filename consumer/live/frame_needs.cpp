#include "consumer/live/frame_needs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>
#include <variant>

#include "common/base/fail.h"
#include "common/config/paints.h"
#include "common/sample/units.h"

namespace rasterfeed {
namespace {

constexpr double rate_leeway = 1.4;
/// For formats that count in seconds. These allow wavering clocks of 100 Hz and of 1 Hz.
constexpr double shortest_frame_seconds = 0.008, longest_frame_seconds = 1.1;

/// A sampler must start quickly on any dataset, so it reads only the start of a long column.
constexpr std::uint64_t most_surveyed_rows = 1 << 18;

/// A recorded rate that is about `step_time` is taken for exactly that.
double usual_seconds(const std::vector<double>& intervals, double step_time) {
  if (intervals.empty()) return step_time;
  const double median = intervals[intervals.size() / 2];
  return step_time > 0.95 * intervals[intervals.size() / 4] && step_time < 1.05 * median ? step_time : median;
}

Need need_of(bool is_read, bool training_has_it) {
  if (!training_has_it) return Need::ignored;
  return is_read ? Need::required : Need::optional;
}

void require_rate(std::span<const std::int64_t> timestamps, const FrameNeeds& needs) {
  const double wanted = needs.frame_seconds;
  const std::vector<double> intervals = sorted_intervals(timestamps);
  if (intervals.empty()) return;
  // Dropped frames make some intervals longer, and do so in training too. One interval alone may be such a gap.
  const double leeway = intervals.size() > 1 ? rate_leeway : 3.5;
  const double usual = intervals[intervals.size() / 2];
  if (intervals.front() <= wanted * leeway && usual >= wanted / leeway) return;
  if (needs.takes_any_rate && usual >= shortest_frame_seconds && intervals.front() <= longest_frame_seconds) return;
  if (const std::string fault = fault_of_time_unit(timestamps, {}); !fault.empty()) fail_input("{}", fault);
  if (needs.takes_any_rate) {
    fail_input("the frames' timestamps are {:.3g} s apart; give 1 to 100 frames a second, in nanoseconds", usual);
  }
  fail_input(
      "the frames' timestamps are {:.3g} s apart, and training's were {:.3g} s; give frames at that rate, in "
      "nanoseconds. On your own map, the config's step_time is taken for it",
      usual, wanted);
}

}  // namespace

TrainingData survey_training_data(const OpenSource& source, const World& scene) {
  TrainingData data;
  data.frame_intervals = sorted_intervals(scene.scene().timestamps);
  data.has_ego_z = !scene.conventions().ego_is_track;
  if (!source.details) {
    data.has_velocities =
        source.scenarios && source.scenarios->entry_velocity &&
        source.scenarios->entry_velocity->any_of_first(
            most_surveyed_rows, [](const EntryVelocity& entry) { return is_measured(entry.velocity); });
    return data;
  }
  const Details& details = *source.details;
  data.has_velocities = std::ranges::any_of(scene.details().velocities, is_measured) ||
                        details.agent_velocity.any_of_first(most_surveyed_rows, is_measured);
  const auto is_known = [](double z) { return !std::isnan(z); };
  data.has_z = std::ranges::any_of(scene.details().z, is_known) ||
               (details.agent_z && details.agent_z->any_of_first(most_surveyed_rows, is_known));
  for (const AttributeName& attribute : scene.details().attributes) data.attributes.push_back(attribute.name);
  return data;
}

FrameNeeds::FrameNeeds(const Config& config, const BatchFormat& format, const std::optional<TrainingData>& training)
    : frames(1 + lookback_frames(config)),
      frame_seconds(config.step_time),
      past_seconds(config.seconds_seen.past),
      takes_any_rate(past_seconds > 0 && config.formats.size() == 1),
      timestamps(takes_any_rate && !training) {
  const auto add_attribute = [&](const std::string& name, bool is_whole) {
    if (training && std::ranges::count(training->attributes, name) == 0) return;
    if (std::ranges::count(attributes, name, &AttributeName::name) == 0) {
      attributes.push_back({name, {AttributeScope::state, AttributeType::real}});
    }
    if (is_whole) std::ranges::find(attributes, name, &AttributeName::name)->kind.type = AttributeType::integer;
  };

  bool reads_velocities = false;
  bool reads_z = false;
  bool has_image = false;
  for (const BatchFormat::Entry& entry : format.entries()) {
    const Field& field = entry.field;
    if (field.role == Role::target) continue;
    routes = routes || field.role == Role::goal;
    if (!field.attribute.empty())
      add_attribute(field.attribute, field.dtype != DType::float32 && field.dtype != DType::float64);
    const GroupReads& reads = format.layout.fields.reads_of(field);
    reads_velocities = reads_velocities || reads.velocities;
    if (field.velocity_steps > 0 && training && training->has_velocities) {
      entry_frames = std::max<std::uint64_t>(entry_frames, 1 + (field.velocity_steps - 1) * config.history_step_size);
    }
    reads_z = reads_z || reads.heights;
    order_of_tracks = order_of_tracks || reads.order_of_tracks;
    has_image = has_image || field.origin == Origin::picture;
  }
  for (const std::vector<ResolvedPaint>& layer : resolve_layers(config)) {
    for (const ResolvedPaint& paint : layer) {
      if (!has_image || paint.view == BoxView::future) continue;
      reads_velocities = reads_velocities || paint.value == PaintValue::speed;
      if (paint.value == PaintValue::attribute) add_attribute(paint.attribute, false);
    }
  }
  if (training) frame_seconds = usual_seconds(training->frame_intervals, config.step_time);
  // With room for frames that come as much faster as require_rate() allows.
  frames = std::max(frames, 2 + static_cast<std::size_t>(rate_leeway * past_seconds / frame_seconds));
  if (!training) return;

  velocities = need_of(reads_velocities, training->has_velocities);
  z = need_of(reads_z, training->has_z);
  ego_z = training->has_ego_z && (reads_z || (has_image && draws_satellite(config)));
}

std::size_t FrameNeeds::seen_among(std::span<const LiveFrame* const> given) const {
  std::size_t count = std::min(frames, given.size());
  const auto seconds_of = [&](std::size_t from_end) {
    return static_cast<double>(given[given.size() - from_end]->timestamp.value_or(0)) / 1e9;
  };
  const std::size_t most = given.back()->timestamp ? std::min(most_frames(), given.size()) : count;
  // The millisecond covers the rounding of large timestamps.
  while (count < most && seconds_of(1) - seconds_of(count) < past_seconds + 1e-3) ++count;
  return count;
}

std::size_t FrameNeeds::most_frames() const {
  return std::max(frames, takes_any_rate ? 2 + static_cast<std::size_t>(past_seconds / shortest_frame_seconds) : 0);
}

bool keeps_usual_rate(std::span<const std::int64_t> timestamps, const FrameNeeds& needs) {
  return std::ranges::all_of(sorted_intervals(timestamps), [&needs](double seconds) {
    return std::abs(seconds - needs.frame_seconds) <= 0.05 * needs.frame_seconds;
  });
}

std::vector<std::int64_t> timestamps_of(std::span<const LiveFrame* const> frames, std::size_t first_number,
                                        const FrameNeeds& needs) {
  std::vector<std::int64_t> timestamps;
  const bool are_given = frames.back()->timestamp.has_value();
  if (needs.timestamps && !are_given) {
    fail_input("the last frame has no timestamp, and a scene sample on your own map needs it; give every frame one");
  }
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (frames[i]->timestamp.has_value() != are_given) {
      fail_input("frame {} has {} timestamp, and the last has {}; give every frame one, or none", first_number + i,
                 are_given ? "no" : "a", are_given ? "one" : "none");
    }
    const double age = needs.frame_seconds * static_cast<double>(frames.size() - 1 - i);
    timestamps.push_back(frames[i]->timestamp.value_or(-std::llround(age * 1e9)));
    if (i > 0 && timestamps[i] <= timestamps[i - 1]) {
      fail_input(
          "frame {} has the timestamp {}, and the frame before it has {}; give each frame once, the oldest first",
          first_number + i, timestamps[i], timestamps[i - 1]);
    }
  }
  require_rate(timestamps, needs);
  return timestamps;
}

void append_values(const LiveFrame& frame, std::size_t number, const AttributeName& attribute, bool with_ego,
                   std::vector<std::int64_t>& values) {
  if (frame.agents.empty()) return;
  const auto given = std::ranges::find(frame.attributes, attribute.name, &LiveAttribute::name);
  if (given == frame.attributes.end()) {
    fail_input("frame {} lacks the attribute {}, which the config names; give it, with NaN where it is not known",
               number, attribute.name);
  }
  const auto stored = [&](auto value) {
    const auto real = static_cast<double>(value);
    if (std::isnan(real)) return no_value;
    // The bits of -0.0 are those of `no_value`. Adding zero turns -0.0 into 0.0.
    if (attribute.kind.type == AttributeType::real) return std::bit_cast<std::int64_t>(real + 0.0);
    if (std::is_floating_point_v<decltype(value)> && (real != std::round(real) || std::abs(real) >= 0x1p63)) {
      fail_input("frame {}: the attribute {} is {}, and the config takes it for a whole number or a bool; give one",
                 number, attribute.name, real);
    }
    return static_cast<std::int64_t>(value);
  };
  const auto append = [&](const auto& column) {
    if (column.size() != 1 && column.size() != frame.agents.size()) {
      fail_input("frame {} has {} agents and {} values of {}; give one for each, or one for all", number,
                 frame.agents.size(), column.size(), attribute.name);
    }
    for (std::size_t i = 0; i < frame.agents.size(); ++i) {
      if (with_ego || frame.agents[i].track_id != ego_track_id) values.push_back(stored(column[i % column.size()]));
    }
  };
  std::visit(append, given->values);
}

}  // namespace rasterfeed
