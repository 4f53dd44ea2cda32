#include "common/trace/trace.h"

#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/os/clock.h"
#include "common/trace/trace_file.h"

#if defined(RASTERFEED_HAS_TOOLKIT) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define RASTERFEED_NVTX(call) call
#else
#define RASTERFEED_NVTX(call)
#endif

namespace rasterfeed::trace {
namespace {

using Json = nlohmann::ordered_json;

double microseconds(std::uint64_t ns) { return static_cast<double>(ns) / 1000; }

const char* asked_path() {
  static const std::string* const path = [] {
    const char* named = std::getenv("RASTERFEED_TRACE");
    return named != nullptr && *named != '\0' ? new std::string(named) : nullptr;
  }();
  return path != nullptr ? path->c_str() : nullptr;
}

/// The file is never destroyed, because threads may trace during exit. A forked child makes its own, or it would share
/// its parent's locks.
TraceFile& own_file() {
  struct Owned {
    pid_t process;
    TraceFile file;
  };
  static std::atomic<Owned*> current = nullptr;
  Owned* known = current;
  if (known != nullptr && known->process == ::getpid()) return known->file;
  auto made = std::unique_ptr<Owned>(new Owned{::getpid(), TraceFile(asked_path())});
  if (!current.compare_exchange_strong(known, made.get())) return known->file;
  TraceFile& file = made.release()->file;
  const Json name = {{"name", one_line(program_invocation_short_name)}};
  file.add(Json{{"ph", "M"}, {"name", "process_name"}, {"pid", ::getpid()}, {"args", name}}.dump());
  return file;
}

void record(const char* phase, std::string_view name, std::uint64_t at_ns, const Json& details) {
  Json event = {{"ph", phase},
                {"name", one_line(name)},
                {"pid", ::getpid()},
                {"tid", ::syscall(SYS_gettid)},
                {"ts", microseconds(at_ns)}};
  event.update(details);
  own_file().add(event.dump());
}

}  // namespace

bool is_recorded() { return asked_path() != nullptr; }

Span::Span(const char* name, std::uint64_t first_ticket, std::uint64_t samples)
    : name_(name), first_ticket_(first_ticket), samples_(samples), start_ns_(now_ns()) {
  RASTERFEED_NVTX(nvtxRangePushA(name));
}

Span::~Span() {
  RASTERFEED_NVTX(nvtxRangePop());
  if (!is_recorded()) return;
  Json details = {{"dur", microseconds(elapsed_ns())}};
  if (samples_ > 0) details["args"] = {{"first_ticket", first_ticket_}, {"samples", samples_}};
  record("X", name_, start_ns_, details);
}

std::uint64_t Span::elapsed_ns() const { return now_ns() - start_ns_; }

void mark(std::string_view text) {
  if (is_recorded()) record("i", text, now_ns(), {{"s", "g"}});
}

void count(const char* name, std::uint64_t value) {
  if (is_recorded()) record("C", name, now_ns(), {{"args", {{"value", value}}}});
}

}  // namespace rasterfeed::trace
