#include "consumer/dataset/open_source.h"

#include <cmath>

#include "common/base/log.h"
#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/store/contents.h"
#include "common/store/photo.h"
#include "consumer/locate/locate.h"

namespace rasterfeed {
namespace {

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
  if (!packet) fail_system("{}: the process that builds its store {}; try again", request.source, ending);
  auto reply = wire::decode<PrepareReply>(packet->bytes);
  if (!reply.error.empty()) throw Error(reply.error_kind, reply.error);
  return reply;
}

SourceSpec spec_of(const Config& config, const PrepareReply& folders, std::uint64_t frame_limit) {
  SourceSpec spec{config, folders.scenes, folders.maps, frame_limit, folders.photo};
  spec.contents = contents_of(spec);
  return spec;
}

void compare_step_time(const Scenes& scenes, double step_time) {
  const Rows frames = scenes.scene_frames.size() > 0 ? scenes.scene_frames[0] : Rows{};
  if (frames.size() < 2) return;
  const double span = static_cast<double>(scenes.frame_timestamp[frames.end - 1]) -
                      static_cast<double>(scenes.frame_timestamp[frames.begin]);
  const double seconds = span / 1e9 / static_cast<double>(frames.size() - 1);
  if (std::abs(seconds / step_time - 1) < 0.2) return;
  log::warn_once(one_line(fmt::format(
      "{}: its first scene has frames {:.3g} s apart, and step_time is {}; correct that, or velocities are wrong",
      scenes.folder.source(), seconds, step_time)));
}

}  // namespace

OpenSource::OpenSource(const Source& source, const std::optional<SelectionRule>& rule, std::uint64_t frame_limit)
    : request(make_request(source, rule)),
      folders(prepare(request, source.while_waiting)),
      spec(spec_of(source.config, folders, frame_limit)),
      scenes(folders.scenes, rebuilder()),
      scenarios(ScenarioColumns::of(scenes)) {
  if (scenarios) compare_step_time(scenes, spec.config.step_time);
  if (scenarios && !folders.maps.empty()) scene_maps.emplace(folders.maps, rebuilder());
}

Rebuild OpenSource::rebuilder(std::function<void()> while_waiting) const {
  return [request = request, spec = spec, while_waiting = std::move(while_waiting)] {
    prepare(request, while_waiting);
    require_same_contents(spec, request.source);
  };
}

bool OpenSource::is_sound() const try {
  const Scenes opened(folders.scenes);
  if (!folders.maps.empty()) const Maps maps(folders.maps);
  if (!folders.photo.empty()) const Photo photo(folders.photo);
  return true;
} catch (const Error&) {
  return false;
}

void OpenSource::read_ahead(std::uint64_t scene) const {
  scenes.advise(Paging::read_ahead, scene);
  if (scene_maps) scene_maps->read_ahead(scenes.scene_map[scene]);
}

}  // namespace rasterfeed
