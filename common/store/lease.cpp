#include "common/store/lease.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>

// A lease is named lease-NUMBER-TAG. The number lets one process hold several on one folder.
namespace rasterfeed {
namespace {

constexpr std::string_view lease_prefix = "lease-";

}  // namespace

Lease::Lease(const fs::path& folder) {
  static std::atomic<std::uint64_t> leases_made = 0;
  file_ = folder / fmt::format("{}{}-{}", lease_prefix, leases_made++, holder_.text());
  renew();
}

Lease::~Lease() {
  // A forked child has a copy of this object, but the lease still belongs to its parent.
  if (::getpid() == holder_.id) ::unlink(file_.c_str());
}

void Lease::renew() const { const Descriptor made(::open(file_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)); }

std::map<ProcessTag, std::vector<fs::path>> leases_on(const fs::path& folder) {
  std::map<ProcessTag, std::vector<fs::path>> leases;
  for (const std::string& name : names_in(folder)) {
    if (!name.starts_with(lease_prefix)) continue;
    const auto holder = ProcessTag::parse(name.substr(name.find('-', lease_prefix.size()) + 1));
    if (holder) leases[*holder].push_back(folder / name);
  }
  return leases;
}

}  // namespace rasterfeed
