#pragma once

#include <cstdint>
#include <string_view>

/// Events for the file that RASTERFEED_TRACE names, and for NVTX. Without a file or a profiler they cost a clock
/// reading.
namespace rasterfeed::trace {

/// Times a section of this thread's work. `name` must be a string literal.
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

/// Records an instant event, which the viewer shows across all processes.
void mark(std::string_view text);

/// Records a value of one of this process's counters. `name` must be a string literal.
void count(const char* name, std::uint64_t value);

bool is_recorded();

}  // namespace rasterfeed::trace
