#pragma once

#include <cstdint>
#include <string_view>

/// Events for the file that RASTERFEED_TRACE names, and for NVTX. Without a file or a profiler they cost a clock
/// reading.
namespace rasterfeed::trace {

/// A stretch of this thread's work. `name` is a literal.
class Span {
 public:
  explicit Span(const char* name, std::uint64_t first_ticket = 0, std::uint64_t samples = 0);
  Span(const Span&) = delete;
  ~Span();

  std::uint64_t elapsed_ns() const;

 private:
  const char* name_;
  std::uint64_t first_ticket_;
  std::uint64_t samples_;
  std::uint64_t start_ns_;
};

/// A moment that concerns all processes.
void mark(std::string_view text);

/// A point on a graph of this process's. `name` is a literal.
void count(const char* name, std::uint64_t value);

bool is_recorded();

}  // namespace rasterfeed::trace
