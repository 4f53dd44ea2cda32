#include "producer/sources/importers.h"

#include "common/base/log.h"
#include "common/base/shell.h"
#include "common/os/archive.h"
#include "common/os/urls.h"
#include "common/store/contents.h"
#include "common/store/damage.h"
#include "producer/sources/lyft/lyft.h"
#include "producer/sources/prepared/prepared.h"
#include "producer/sources/prepared/write_prepared.h"
#include "producer/sources/python/python_import.h"
#include "producer/sources/python/python_shards.h"
#include "producer/sources/remote/lyft_files.h"
#include "producer/sources/remote/remote_prepared.h"
#include "producer/sources/scenario/logs.h"
#include "producer/sources/scenarionet/scenarionet.h"
#include "producer/sources/waymo/waymo.h"

namespace rasterfeed {
namespace {

using Importers = std::vector<Importer>;

/// In the order in which they are tried. A user's come before those that go by the names of files.
Importers importers_for(const PrepareRequest& request) {
  Importers importers = {
      {"prepared", 1, "the folder that `rasterfeed prepare --out` wrote", is_prepared, open_prepared, false},
      {"logs", 1, "the folder of a rasterfeed.logs.Writer", is_logs, open_logs, false},
  };
  const auto add_python = [&importers](const PythonImporter& row) {
    importers.push_back({row.name, row.revision, row.description, std::bind_front(has_shards, row),
                         std::bind_front(open_with_python, row)});
  };
  std::ranges::for_each(users_importers(request), add_python);
  importers.push_back({"lyft", 1, "a Lyft .zarr folder", is_lyft, open_lyft, false});
  std::ranges::for_each(built_in_python_importers(), add_python);
  importers.push_back({"scenarionet", 3, "a ScenarioNet folder", is_scenarionet, open_scenarionet});
  importers.push_back({"waymo", 2, "a Waymo TFRecord file or a folder or pattern of them", is_waymo, open_waymo});
  return importers;
}

std::string choices(const Importers& importers) {
  std::string text;
  for (const Importer& importer : importers) {
    if (!text.empty()) text += &importer == &importers.back() ? ", or " : ", ";
    text += importer.description;
  }
  return text;
}

const Importer* find_importer(const Importers& importers, const fs::path& path) {
  const auto found = std::ranges::find_if(importers, [&path](const Importer& one) { return one.recognises(path); });
  return found == importers.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_folder(const Importers& importers, const fs::path& folder) {
  constexpr std::size_t most_tries = 100;
  std::error_code error;
  const fs::directory_iterator listing(folder, error);
  if (error) fail_input("{}: cannot list it ({}); check its permissions", folder.string(), error.message());
  const std::vector<std::string> names = names_in(folder);
  for (std::size_t i = 0; i < std::min(names.size(), most_tries); ++i) {
    if (const fs::path inner = folder / names[i];
        fs::is_directory(inner, error) && find_importer(importers, inner) != nullptr) {
      fail_input("{}: this folder holds datasets; name one, such as {}", folder.string(), shell_quoted(inner.string()));
    }
  }
  for (const std::string& name : names) refuse_if_archived(folder / name);
  refuse_waymo_tables(folder);
  fail_input("{}: no dataset is in this folder; name {}", folder.string(), choices(importers));
}

[[noreturn]] void refuse_source(const Importers& importers, const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) refuse_folder(importers, path);
  refuse_if_archived(path);
  if (is_pattern(path)) {
    fail_input("{}: this pattern matches no Waymo TFRecord, and no other shard; correct it, or name {}", path.string(),
               choices(importers));
  }
  if (!fs::exists(path, error) && !error) {
    fail_input("{}: there is no such folder or file; name {}", path.string(), choices(importers));
  }
  open_for_reading(path);
  fail_input("{}: this file is no dataset; name {}", path.string(), choices(importers));
}

const Importer& importer_of(const Importers& importers, const std::string& path) {
  const Importer* importer = find_importer(importers, path);
  if (importer == nullptr) refuse_source(importers, path);
  return *importer;
}

/// A prepared dataset stays as it was made, even where its importer has since been corrected.
void warn_if_outdated(const Importers& importers, const PrepareRequest& request, const PrepareReply& reply) {
  const auto maker = std::ranges::find(importers, reply.importer, &Importer::name);
  if (maker == importers.end() || maker->revision <= reply.revision) return;
  log::warn(
      "{}: an earlier release prepared it, and the importer has changed since; the changelog says what preparing "
      "it again would gain",
      one_line(request.source));
}

/// Importers know only disks, so each URL in the request is first given a place in the cache.
PrepareReply prepare_once(const PrepareRequest& given) {
  PrepareRequest request = given;
  std::optional<Upload> upload;
  std::optional<Mirror> mirror;
  if (is_url(given.out)) request.out = upload.emplace(given).folder();
  if (is_url(given.source)) request.source = mirror.emplace(given).source();
  const Importers importers = importers_for(request);
  const Importer& importer = importer_of(importers, request.source);
  const bool was_prepared = importer.name == "prepared";
  if (importer.name == "lyft") fetch_lyft_files(given.source, request);
  if (mirror && !importer.has_shards && !was_prepared) request.source = mirror->whole_copy();

  const ImportJob job{request, resolved(request.source),   importer.name, importer.revision,
                      "",      mirror ? &*mirror : nullptr};
  if (upload) upload->require_room(job);
  if (!request.out.empty()) require_room_for_dataset(job);
  PrepareReply reply = mirror && was_prepared ? open_remote_prepared(job, *mirror) : importer.open(job);
  reply.contents = contents_of(reply.spec({}, 0));
  if (was_prepared) {
    warn_if_outdated(importers, request, reply);
  } else {
    reply.importer = importer.name;
    if (!request.out.empty()) write_prepared(job, reply);
  }
  if (upload) upload->finish();
  if (mirror) mirror->finish(reply);
  return reply;
}

}  // namespace

Importer recognise_source(const PrepareRequest& request) { return importer_of(importers_for(request), request.source); }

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
