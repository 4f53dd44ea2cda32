#include "common/protocol/messages.h"

namespace rasterfeed {
namespace {

struct Header {
  std::uint32_t magic = 0x44465452;  // "RTFD"
  std::uint16_t version = protocol_version;
  std::uint16_t type = 0;
};

template <std::size_t index = 0>
Message decode_body(std::size_t type, std::string_view body) {
  if constexpr (index == std::variant_size_v<Message>) {
    fail_system("a message of unknown type {}", type);
  } else if (type == index) {
    return wire::decode<std::variant_alternative_t<index, Message>>(body);
  } else {
    return decode_body<index + 1>(type, body);
  }
}

}  // namespace

std::string encode_message(const Message& message) {
  wire::Writer writer;
  writer(Header{.type = static_cast<std::uint16_t>(message.index())});
  std::visit([&writer](const auto& body) { writer(body); }, message);
  return writer.take();
}

Message decode_message(std::string_view bytes) {
  const auto header = wire::decode<Header>(bytes.substr(0, sizeof(Header)));
  if (header.magic != Header{}.magic) fail_system("a message that is not rasterfeed's");
  if (header.version != protocol_version && header.type != 0) {
    fail_system("protocol version {} met version {}; run the launcher and the trainer from the same rasterfeed",
                protocol_version, header.version);
  }
  return decode_body(header.type, bytes.substr(sizeof(Header)));
}

}  // namespace rasterfeed
