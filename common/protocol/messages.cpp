#include "common/protocol/messages.h"

#include <boost/mp11/algorithm.hpp>

namespace rasterfeed {
namespace {

struct Header {
  std::uint32_t magic = 0x44465452;  // "RTFD"
  std::uint16_t version = protocol_version;
  std::uint16_t type = 0;
};

}  // namespace

std::string encode_message(const Message& message) {
  std::string bytes = wire::encode(Header{.type = static_cast<std::uint16_t>(message.index())});
  std::visit([&bytes](const auto& body) { wire::append(bytes, body); }, message);
  return bytes;
}

Message decode_message(std::string_view bytes) {
  const auto header = wire::decode<Header>(bytes.substr(0, sizeof(Header)));
  if (header.magic != Header{}.magic) fail_system("a message that is not rasterfeed's");
  if (header.version != protocol_version && header.type != 0) {
    fail_system("protocol version {} met version {}; run the launcher and the trainer from the same rasterfeed",
                protocol_version, header.version);
  }
  if (header.type >= std::variant_size_v<Message>) fail_system("a message of unknown type {}", header.type);
  return boost::mp11::mp_with_index<std::variant_size_v<Message>>(header.type, [bytes](auto type) -> Message {
    return wire::decode<std::variant_alternative_t<decltype(type)::value, Message>>(bytes.substr(sizeof(Header)));
  });
}

}  // namespace rasterfeed
