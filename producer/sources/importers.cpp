#include "producer/sources/importers.h"

#include "common/base/log.h"
#include "common/base/shell.h"
#include "common/os/archive.h"
#include "common/store/contents.h"
#include "common/store/damage.h"
#include "producer/sources/argoverse/argoverse.h"
#include "producer/sources/lyft/lyft.h"
#include "producer/sources/prepared/prepared.h"
#include "producer/sources/prepared/write_prepared.h"
#include "producer/sources/scenario/logs.h"
#include "producer/sources/scenarionet/scenarionet.h"
#include "producer/sources/waymo/waymo.h"

namespace rasterfeed {
namespace {

constexpr Importer importers[] = {
    {"prepared", 1, "the folder that `rasterfeed prepare --out` wrote", is_prepared, open_prepared},
    {"logs", 1, "the folder of a rasterfeed.logs.Writer", is_logs, open_logs},
    {"lyft", 1, "a Lyft .zarr folder", is_lyft, open_lyft},
    {"argoverse", 4, "an Argoverse 2 split's folder", is_argoverse, open_argoverse},
    {"scenarionet", 3, "a ScenarioNet folder", is_scenarionet, open_scenarionet},
    {"waymo", 2, "a Waymo TFRecord file or a folder or pattern of them", is_waymo, open_waymo},
};

std::string choices() {
  std::string text;
  for (const Importer& importer : importers) {
    if (!text.empty()) text += &importer == std::end(importers) - 1 ? ", or " : ", ";
    text += importer.description;
  }
  return text;
}

const Importer* find_importer(const fs::path& path) {
  const auto recognises = [&path](const Importer& importer) { return importer.recognises(path); };
  const Importer* found = std::ranges::find_if(importers, recognises);
  return found == std::end(importers) ? nullptr : found;
}

[[noreturn]] void refuse_folder(const fs::path& folder) {
  constexpr std::size_t most_tries = 100;
  std::error_code error;
  const fs::directory_iterator listing(folder, error);
  if (error) fail_input("{}: cannot list it ({}); check its permissions", folder.string(), error.message());
  const std::vector<std::string> names = names_in(folder);
  for (std::size_t i = 0; i < std::min(names.size(), most_tries); ++i) {
    if (const fs::path inner = folder / names[i]; fs::is_directory(inner, error) && find_importer(inner) != nullptr) {
      fail_input("{}: this folder holds datasets; name one, such as {}", folder.string(), shell_quoted(inner.string()));
    }
  }
  for (const std::string& name : names) refuse_if_archived(folder / name);
  refuse_waymo_tables(folder);
  fail_input("{}: no dataset is in this folder; name {}", folder.string(), choices());
}

[[noreturn]] void refuse_source(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) refuse_folder(path);
  refuse_if_archived(path);
  if (is_pattern(path)) {
    fail_input("{}: this pattern matches no Waymo TFRecord; correct it, or name {}", path.string(), choices());
  }
  if (!fs::exists(path, error) && !error) {
    fail_input("{}: there is no such folder or file; name {}", path.string(), choices());
  }
  open_for_reading(path);
  fail_input("{}: this file is no dataset; name {}", path.string(), choices());
}

/// A prepared dataset stays as it was made, even where its importer has since been corrected.
void warn_if_outdated(const PrepareRequest& request, const PrepareReply& reply) {
  const Importer* maker = std::ranges::find(importers, reply.importer, &Importer::name);
  if (maker == std::end(importers) || maker->revision <= reply.revision) return;
  log::warn(
      "{}: an earlier release prepared it, and the importer has changed since; the changelog says what preparing "
      "it again would gain",
      one_line(request.source));
}

PrepareReply prepare_once(const PrepareRequest& request) {
  const Importer importer = recognise_source(request.source);
  const ImportJob job{request, resolved(request.source), std::string(importer.name), importer.revision};
  if (!request.out.empty()) require_room_for_dataset(job);
  PrepareReply reply = importer.open(job);
  reply.contents = contents_of(reply.spec({}, 0));
  if (importer.open == open_prepared) {
    warn_if_outdated(request, reply);
    return reply;
  }
  reply.importer = importer.name;
  if (!request.out.empty()) write_prepared(job, reply);
  return reply;
}

}  // namespace

const Importer& recognise_source(const fs::path& path) {
  const Importer* importer = find_importer(path);
  if (importer == nullptr) refuse_source(path);
  return *importer;
}

PrepareReply prepare_store(const PrepareRequest& request) {
  constexpr int most_tries = 6;
  for (int tries = 1; tries < most_tries; ++tries) {
    try {
      return prepare_once(request);
    } catch (const StoreDamaged& error) {
      log::debug("starting again: {}", error.what());
    } catch (const SourceChanged& error) {
      log::debug("starting again: {}", error.what());
    }
  }
  return prepare_once(request);
}

}  // namespace rasterfeed
