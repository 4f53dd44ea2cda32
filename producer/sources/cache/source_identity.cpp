#include "producer/sources/cache/source_identity.h"

#include <nlohmann/json.hpp>

#include "common/base/log.h"
#include "common/store/process_tag.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

constexpr const char* note_format = "rasterfeed copy";
constexpr int note_version = 1;

}  // namespace

void wait_for_next_tick(const Stamp& stamp) {
  using namespace std::chrono;
  // A disk whose times are whole seconds may have ticks of two.
  const nanoseconds changed(stamp.last_change_ns);
  const nanoseconds tick = changed % seconds(1) == nanoseconds(0) ? milliseconds(2000) : milliseconds(20);
  const nanoseconds age = system_clock::now().time_since_epoch() - changed;
  std::this_thread::sleep_for(std::min(tick - age, tick));
}

fs::path CopyNote::file_for(const fs::path& cache, const Hash128& stamp) {
  return cache / cache_layout::notes_folder / fmt::format("v{}-{}", note_version, stamp.hex());
}

std::optional<CopyNote> CopyNote::read(const fs::path& file) try {
  if (!path_exists(file)) return std::nullopt;
  const auto note = nlohmann::json::parse(read_file(file, 1 << 16));
  if (note.at("format") != note_format || note.at("version") != note_version) return std::nullopt;
  return CopyNote{{note.at("contents").at(0), note.at("contents").at(1)}, note.at("root"), note.at("host")};
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::input) throw;
  return std::nullopt;
}

SourceIdentity::SourceIdentity(const PrepareRequest& request, SourceFiles files, const std::function<void()>& check)
    : files_(std::move(files)) {
  const Stamp stamp = stamp_of(files_);
  stamp_ = stamp.hash;
  note_ = CopyNote::file_for(request.cache, stamp_);
  if (load_note()) return;
  if (check) check();
  const std::string source = files_.source.string();
  const Claim claim(note_.parent_path(), note_.filename(), "identify " + source, request.timeout_s);
  if (load_note()) return;

  const NoticeIfSlow notice(fmt::format("reading {} once, to learn whether the cache has its store", source));
  wait_for_next_tick(stamp);
  contents_ = hash_contents(files_);
  require_unchanged();
  CopyNote::write(note_, contents_, files_.root);
}

void SourceIdentity::read_unchanged(const std::function<void()>& read) const {
  require_unchanged();
  read();
  require_unchanged();
}

void SourceIdentity::require_unchanged() const {
  if (stamp_of(files_).hash == stamp_) return;
  ::unlink(note_.c_str());
  throw SourceChanged(files_.source);
}

bool SourceIdentity::load_note() {
  const std::optional<CopyNote> note = CopyNote::read(note_);
  if (!note) return false;
  contents_ = note->contents;
  return true;
}

// A reader takes a half-written note for an absent one, and two writers write the same hashes.
void CopyNote::write(const fs::path& file, const Hash128& contents, const fs::path& root) try {
  const nlohmann::json note = {{"format", note_format},
                               {"version", note_version},
                               {"contents", {contents.low, contents.high}},
                               {"root", root.string()},
                               {"host", ProcessTag::own().host}};
  make_cache_folder(file.parent_path());
  write_file(file, note.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
} catch (const Error& error) {
  log::debug("{}", error.what());
}

}  // namespace rasterfeed
