#pragma once

#include <fmt/core.h>

#include <string_view>

/// Lines on standard error. RASTERFEED_LOG (debug, info, warning, off) sets the lowest level shown.
namespace rasterfeed::log {

enum class Level { debug, info, warning };

bool shows(Level level);
void write(Level level, std::string_view message);

/// Shows each distinct message once per process.
void warn_once(std::string_view message);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  if (shows(Level::debug)) write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rasterfeed::log
