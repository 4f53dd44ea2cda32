#include "producer/sources/remote/downloads.h"

#include <algorithm>
#include <numeric>

#include "common/base/aliases.h"
#include "common/base/log.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

/// Each batch is one claim and one request. The same files give the same batches in every process.
std::vector<std::span<const Download>> batches_of(std::span<const Download> wanted) {
  constexpr std::uint64_t enough_bytes = 32 << 20;
  constexpr std::size_t most_files = 256;
  std::vector<std::span<const Download>> batches;
  while (!wanted.empty()) {
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; bytes < enough_bytes && count < std::min(wanted.size(), most_files); ++count) {
      bytes += wanted[count].object.bytes;
    }
    batches.push_back(wanted.first(count));
    wanted = wanted.subspan(count);
  }
  return batches;
}

std::uint64_t size_of(std::span<const Download> downloads) {
  const auto add = [](std::uint64_t sum, const Download& one) { return sum + one.object.bytes; };
  return std::accumulate(downloads.begin(), downloads.end(), std::uint64_t{0}, add);
}

bool has_its_size(const Download& download) {
  std::error_code error;
  return fs::file_size(download.file, error) == download.object.bytes && !error;
}

void rename_into_place(const fs::path& downloaded, const Download& download) {
  make_folders(download.file.parent_path());
  fs::rename(downloaded, download.file);
}

}  // namespace

Downloads::Downloads(const PrepareRequest& request, const std::string& url)
    : request_(request), buckets_(Buckets::of(request, url)) {}

ImportJob Downloads::job_for(const std::string& url) const { return {request_, url, "download", 1}; }

fs::path Downloads::folder_for(const std::string& url, const std::string& key) {
  const fs::path& folder = leased_.emplace_back(job_for(url), Hash128::of(key)).path();
  try {
    if (!path_exists(folder / cache_layout::source_file)) write_file(folder / cache_layout::source_file, url);
  } catch (const Error& error) {
    log::debug("{}", error.what());  // Only `rasterfeed cache` reads the file.
  }
  return folder;
}

void Downloads::fetch(const fs::path& folder, const std::vector<Download>& wanted, const Rule& rule) {
  const auto missing_of = [&rule](std::span<const Download> batch) {
    note_progress();
    std::vector<Download> missing;
    std::ranges::remove_copy_if(batch, std::back_inserter(missing), rule.is_there);
    return missing;
  };
  std::vector<std::pair<std::span<const Download>, std::uint64_t>> batches;
  std::uint64_t total = 0;
  for (const auto batch : batches_of(wanted)) {
    const std::vector<Download> missing = missing_of(batch);
    if (!missing.empty()) total += batches.emplace_back(batch, size_of(missing)).second;
  }
  if (batches.empty()) return;

  ProgressBar bar(fmt::format("downloading {:.1f} GB", static_cast<double>(total) / 1e9),
                  std::max<std::uint64_t>(total, 1));
  std::mutex mutex;
  std::uint64_t done = 0;
  const auto advance = [&](std::uint64_t bytes) {
    const std::lock_guard lock(mutex);
    done += bytes;
    bar.reach(std::min(done, total));
  };
  BuildFolder build_folder(job_for("download"), request_.cache);
  const auto obtain = [&](std::span<const Download> batch, std::uint64_t bytes, bool waits) {
    const Claim claim(folder, Hash128::of(batch[0].object.url).hex(), "download " + batch[0].object.url,
                      request_.timeout_s, waits);
    if (claim.is_taken()) return false;
    const std::vector<Download> missing = missing_of(batch);
    advance(bytes - std::min(bytes, size_of(missing)));
    build_folder.run_with_file([&](const fs::path& scratch) {
      std::vector<Download> downloads = missing;
      for (std::size_t i = 0; i < downloads.size(); ++i) downloads[i].file = scratch / std::to_string(i);
      buckets_.download(downloads, advance);
      for (std::size_t i = 0; i < downloads.size(); ++i) rule.publish(downloads[i].file, missing[i]);
    });
    return true;
  };
  ThreadPool pool(static_cast<int>(std::min(batches.size(), Buckets::most_calls_at_once)) - 1);
  std::atomic<bool> has_failed = false;
  // The first round passes over what other processes are fetching, and the second waits for that.
  for (const bool waits : {false, true}) {
    pool.for_each(batches.size(), [&](std::size_t i) {
      try {
        if (!has_failed && obtain(batches[i].first, batches[i].second, waits)) batches[i].first = {};
      } catch (...) {
        has_failed = true;
        throw;
      }
    });
    std::erase_if(batches, [](const auto& batch) { return batch.first.empty(); });
  }
}

fs::path Downloads::copy_of(const std::string& url, const std::vector<RemoteObject>& objects) {
  const fs::path folder = folder_for(url, wire::encode(objects));
  // The name is that of a store, so that pruning removes it.
  fs::path copy = folder / job_for(url).store_name(store_version, "files") / fs::path(url).filename();
  std::vector<Download> wanted;
  wanted.reserve(objects.size());
  for (const RemoteObject& object : objects) wanted.push_back({object, copy.string() + object.url.substr(url.size())});
  fetch(folder, wanted, {has_its_size, rename_into_place});
  for (const fs::path& path : {copy, resolved(copy)}) add_alias(path, url);
  return copy;
}

}  // namespace rasterfeed
