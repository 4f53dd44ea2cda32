// What another process sends. The first byte says whether a message or a stream's spec follows.
#include "common/protocol/messages.h"

#include "formats/core/formats.h"
#include "tests/fuzz/harness.h"

namespace rasterfeed::fuzz {
namespace {

template <std::size_t... types>
std::vector<Message> one_of_each(std::index_sequence<types...>) {
  return {Message(std::in_place_index<types>)...};
}

void read_spec(std::string_view bytes) {
  const auto spec = wire::decode<StreamSpec>(bytes);
  require(wire::encode(spec) == bytes, "a spec has one form");
  for (const SourceSpec& source : spec.sources) {
    // The sanitizer sees a bool that is neither true nor false only when it is used.
    [[maybe_unused]] volatile const bool is_used = source.config.render_ego_history ^
                                                   source.config.disable_traffic_light_faces ^
                                                   source.config.set_origin_to_bottom;
  }
  if (spec.sources.empty()) return;
  for (const SourceSpec& source : spec.sources) check_config(source.config, "config");
  const StreamSpec derived = stream_spec(spec.sources, spec.groups);
  require(derived.slot().least_slot_bytes() <= (1U << 30), "a sample within the limits fits a slot");
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<Message> messages = one_of_each(std::make_index_sequence<std::variant_size_v<Message>>());
  messages.emplace_back(message::Request{.samples = {{1}, {2}}});
  messages.emplace_back(message::Fatal{.text = "why"});
  const Config config{.history_box_frames = {0, 2}, .box_classes = {{AgentClass::car, AgentClass::bus}}};
  std::vector<std::string> inputs = {"s" + wire::encode(StreamSpec{.sources = {{config, "scenes", "maps"}}})};
  for (const Message& message : messages) inputs.push_back("m" + encode_message(message));
  return inputs;
}

void read(std::string_view input) {
  if (input.starts_with('s')) read_spec(input.substr(1));
  if (!input.starts_with('m')) return;
  const Message message = decode_message(input.substr(1));
  require(encode_message(message).size() == input.size() - 1, "a message uses all of its bytes");
}

}  // namespace rasterfeed::fuzz
