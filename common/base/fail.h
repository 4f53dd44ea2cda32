#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string_view>
#include <system_error>

#include "rasterfeed/error.h"

namespace rasterfeed {

/// Escapes control characters and what is not UTF-8, so that text from a user's file cannot break the line or drive the
/// terminal.
std::string one_line(std::string_view text);

/// Any exception as an Error, for sending to another thread or process. Call it inside a catch block.
Error current_error();

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, one_line(fmt::format(format, std::forward<Args>(args)...)));
}

template <typename... Args>
[[noreturn]] void fail_input(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::input, format, std::forward<Args>(args)...);
}

template <typename... Args>
[[noreturn]] void fail_system(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::system, format, std::forward<Args>(args)...);
}

inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

}  // namespace rasterfeed
