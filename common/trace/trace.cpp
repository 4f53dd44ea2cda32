#include "common/trace/trace.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <memory>

#include "common/os/clock.h"
#include "common/trace/quote.h"
#include "common/trace/trace_file.h"

#if defined(RASTERFEED_HAS_TOOLKIT) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define RASTERFEED_NVTX(call) call
#else
#define RASTERFEED_NVTX(call)
#endif

namespace rasterfeed::trace {
namespace {

const char* asked_path() {
  static const std::string* const path = [] {
    const char* named = std::getenv("RASTERFEED_TRACE");
    return named != nullptr && *named != '\0' ? new std::string(named) : nullptr;
  }();
  return path != nullptr ? path->c_str() : nullptr;
}

/// Never destroyed: threads may trace during exit. A forked child makes its own, or it would share its parent's locks.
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
  file.add(fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", ::getpid(),
                       json_string(program_invocation_short_name)));
  return file;
}

void record(char phase, std::string_view name, std::uint64_t at_ns, std::string_view more) {
  own_file().add(fmt::format(R"({{"ph":"{}","name":{},"pid":{},"tid":{},"ts":{}.{:03},{}}})", phase, json_string(name),
                             ::getpid(), ::syscall(SYS_gettid), at_ns / 1000, at_ns % 1000, more));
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
  const std::uint64_t elapsed = elapsed_ns();
  std::string more = fmt::format(R"("dur":{}.{:03})", elapsed / 1000, elapsed % 1000);
  if (samples_ > 0) more += fmt::format(R"(,"args":{{"first_ticket":{},"samples":{}}})", first_ticket_, samples_);
  record('X', name_, start_ns_, more);
}

std::uint64_t Span::elapsed_ns() const { return now_ns() - start_ns_; }

void mark(std::string_view text) {
  if (is_recorded()) record('i', text, now_ns(), R"("s":"g")");
}

void count(const char* name, std::uint64_t value) {
  if (is_recorded()) record('C', name, now_ns(), fmt::format(R"("args":{{"value":{}}})", value));
}

}  // namespace rasterfeed::trace
