#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The kernel gives one error number for several limits, and raising the wrong one helps nobody. These functions look
/// at which limit is really reached, so call them right after the failure. Each gives the advice that ends a message,
/// such as "raise `ulimit -n`". A `root` is put before the paths in /proc and /sys, which lets a test supply those.
namespace rasterfeed {

/// For a call that could not make a descriptor and set errno to `error`.
std::string descriptor_advice(int error);

/// Throws "cannot make WHAT (the error); the advice" for such a call.
[[noreturn]] void fail_to_make(std::string_view what, int error = errno);

/// Stands for a request whose size is not known. Any limit on memory that is set may then be the cause.
inline constexpr std::uint64_t unknown_bytes = UINT64_MAX;

/// Names the limit of this process that keeps it from mapping `bytes` more, if there is one.
std::optional<std::string> memory_limit_advice(std::uint64_t bytes, const std::string& root = "");

/// Like memory_limit_advice(), but if no limit is the cause, says that the machine is short of memory.
std::string memory_advice(std::uint64_t bytes);

/// For a thread or a process that could not be started.
std::string thread_advice(const std::string& root = "");

/// How many processes the kernel has killed for lack of memory since the machine started.
std::uint64_t out_of_memory_kills();

}  // namespace rasterfeed
