#include "common/store/pack.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstddef>
#include <cstring>

#include "common/base/fail.h"
#include "common/os/thread_pool.h"

namespace rasterfeed {
namespace {

constexpr std::string_view marked_by_reader = "a reader marked it";

/// Empty if the pack is whole.
std::string fault_of(const fs::path& pack, ListedPack listed) {
  if (path_exists(mark_of_pack(pack))) return std::string(marked_by_reader);
  const Descriptor file(::open(pack.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const int cause = errno;
  if (!file && (cause == EMFILE || cause == ENFILE)) open_for_reading(pack);  // Its error has the advice.
  if (!file) return cause == ENOENT ? "this file is missing" : fmt::format("cannot open it: {}", errno_text(cause));
  struct stat status {};
  ::fstat(file.get(), &status);
  if (std::cmp_not_equal(status.st_size, listed.bytes)) {
    return fmt::format("it has {} bytes, and should have {}", status.st_size, listed.bytes);
  }
  std::uint64_t digest = 0;
  const bool is_read = ::pread(file.get(), &digest, sizeof digest, status.st_size - off_t{sizeof digest}) > 0;
  return is_read && digest == listed.digest ? "" : "it does not end as it should";
}

std::string_view name_of_entry(const PackEntry& entry) { return entry.name.view(); }

bool fits_before(const PackEntry& entry, std::uint64_t end) {
  const bool is_shaped = entry.is_offsets != 0 ? entry.row_bytes == 8 && entry.rows > 0 : entry.row_bytes > 0;
  return is_shaped && entry.start % 8 == 0 && entry.start <= end && entry.rows <= end / entry.row_bytes &&
         with_checksums(entry.rows * entry.row_bytes) <= end - entry.start;
}

}  // namespace

fs::path mark_of_pack(const fs::path& pack) { return pack.string() + ".damaged"; }

bool is_whole(const fs::path& pack, ListedPack listed) { return fault_of(pack, listed).empty(); }

void require_whole(const std::vector<std::pair<fs::path, ListedPack>>& packs) {
  // On a network disk each look waits for the server, so several are made at once.
  ThreadPool pool(static_cast<int>(std::min<std::size_t>(packs.size() / 64, 15)));
  pool.for_each(packs.size(), [&packs](std::size_t i) {
    const auto& [path, listed] = packs[i];
    if (const std::string fault = fault_of(path, listed); !fault.empty()) report_damage(path, fault);
  });
}

Pack::Pack(const fs::path& path, const Rebuild& rebuild) {
  fs::path mark = mark_of_pack(path);
  if (path_exists(mark)) report_damage(path, marked_by_reader);
  file_ = std::make_shared<const StoredFile>(path, std::move(mark), rebuild, true);
  const std::span<const std::byte> bytes = file_->bytes();
  PackEnd end{.magic = {}};
  if (bytes.size() >= sizeof end) std::memcpy(&end, &bytes[bytes.size() - sizeof end], sizeof end);
  if (end.magic != pack_magic || end.entries > (bytes.size() - sizeof end) / sizeof(PackEntry)) {
    report_damage(path, "it does not end as it should");
  }
  const std::size_t start = bytes.size() - sizeof end - end.entries * sizeof(PackEntry);
  digest_ = hash_bytes(&bytes[start], bytes.size() - start - sizeof end.digest);
  if (digest_ != end.digest) report_damage(path, "its list of columns fails its checksum");
  if (end.version != pack_version) {
    fail_input("{}: this file has format version {}, and this rasterfeed reads {}; upgrade rasterfeed", path.string(),
               end.version, pack_version);
  }
  entries_.resize(end.entries);
  std::ranges::copy(bytes.subspan(start, end.entries * sizeof(PackEntry)),
                    std::as_writable_bytes(std::span(entries_)).begin());
  const auto fits = [start](const PackEntry& entry) { return fits_before(entry, start); };
  if (!std::ranges::all_of(entries_, fits) || !std::ranges::is_sorted(entries_, {}, name_of_entry)) {
    report_damage(path, "it misstates a column");
  }
}

std::span<const PackEntry> Pack::entries_of(std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries_, name, {}, name_of_entry);
  return {found, std::ranges::upper_bound(found, entries_.end(), name, {}, name_of_entry)};
}

void Pack::add_chunks(std::span<const PackEntry> column, std::uint64_t first, std::uint64_t base,
                      std::vector<Chunk>& chunks) const {
  for (const PackEntry& entry : column) {
    chunks.push_back({first, entry.rows * entry.row_bytes, file_->bytes().data() + entry.start, base});
    first += (entry.rows - (entry.is_offsets != 0 ? 1 : 0)) * entry.row_bytes;
  }
}

}  // namespace rasterfeed
