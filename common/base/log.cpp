#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>
#include <mutex>
#include <set>

#include "common/base/aliases.h"

namespace rasterfeed::log {
namespace {

// The logger is not in spdlog's registry, which the trainer may use itself. It is never destroyed, because threads may
// log during exit.
spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* made = new spdlog::logger("rasterfeed", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("rasterfeed: %v");
    const char* level = std::getenv("RASTERFEED_LOG");
    const std::string name = level != nullptr ? level : "info";
    const bool known = name == "debug" || name == "warning" || name == "off";
    made->set_level(known ? spdlog::level::from_str(name) : spdlog::level::info);
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  if (level == Level::debug) return spdlog::level::debug;
  return level == Level::info ? spdlog::level::info : spdlog::level::warn;
}

}  // namespace

bool shows(Level level) { return logger().should_log(to_spdlog(level)); }

void write(Level level, std::string_view message) {
  const std::string line = (level == Level::warning ? "warning: " : "") + with_aliases(message);
  logger().log(to_spdlog(level), spdlog::string_view_t(line.data(), line.size()));
}

void warn_once(std::string_view message) {
  static std::mutex mutex;
  static auto* const shown = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (shown->emplace(message).second) write(Level::warning, message);
}

}  // namespace rasterfeed::log
