#include "consumer/open_source.h"

#include <cstdlib>

#include "common/feed/side_socket.h"
#include "common/os/process.h"

namespace rasterfeed {
namespace {

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path cache_folder() {
  if (fs::path own = from_environment("RASTERFEED_CACHE"); !own.empty()) return fs::absolute(own);
  if (const fs::path xdg = from_environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "rasterfeed";
  if (const fs::path home = from_environment("HOME"); home.is_absolute()) return home / ".cache/rasterfeed";
  fail_input("there is no folder for the store, since HOME is not set; set RASTERFEED_CACHE");
}

PrepareRequest make_request(const Source& source, const std::optional<SelectionRule>& rule) {
  check_config(source.config, "config");
  const fs::path root = source.data_root.empty() ? from_environment("L5KIT_DATA_FOLDER") : source.data_root;
  const auto locate = [&root](const fs::path& key) {
    if (key.empty()) fail_input("no zarr is named; give one, such as scenes/train.zarr");
    if (root.empty() && key.is_relative()) {
      fail_input("{}: no data folder is named to find this in; give one, or set L5KIT_DATA_FOLDER", key.string());
    }
    const fs::path path = fs::absolute(root / key);
    return (path.has_filename() ? path : path.parent_path()).string();
  };
  PrepareRequest request{.cache = cache_folder(), .zarr = locate(source.zarr)};
  if (draws_map(source.config)) request.map = locate(source.config.semantic_map_key);
  if (draws_photo(source.config)) request.photo = locate(source.config.satellite_map_key);
  if (!request.map.empty() || !request.photo.empty()) request.meta = locate(source.config.dataset_meta_key);
  request.wants_selection = rule.has_value();
  request.rule = rule.value_or(SelectionRule{});
  return request;
}

PrepareReply prepare(const PrepareRequest& request, const std::function<void()>& while_waiting) {
  auto [own_end, child_end] = SideSocket::pair();
  if (!own_end.send(wire::encode(request))) fail_input("the data's paths are too long; shorten them");
  Process process(helper_program("rasterfeed-prepare"), {.parent_socket = child_end.fd()});
  child_end = {};
  constexpr int clean_up_ms = 2000;
  std::optional<SideSocket::Packet> packet;
  try {
    while (!(packet = own_end.receive(100)) && !own_end.peer_closed()) {
      if (while_waiting) while_waiting();
    }
  } catch (...) {
    own_end.hang_up();
    process.end(clean_up_ms);
    throw;
  }
  const std::string ending = process.end(clean_up_ms);
  if (!packet) fail_system("{}: the process that builds its store {}; try again", request.zarr, ending);
  auto reply = wire::decode<PrepareReply>(packet->bytes);
  if (!reply.error.empty()) throw Error(reply.error_kind, reply.error);
  return reply;
}

}  // namespace

OpenSource::OpenSource(const Source& source, const std::optional<SelectionRule>& rule, std::uint64_t frame_limit)
    : folders(prepare(make_request(source, rule), source.while_waiting)),
      spec{source.config, folders.scenes, folders.maps, frame_limit, folders.photo},
      scenes(folders.scenes) {}

}  // namespace rasterfeed
