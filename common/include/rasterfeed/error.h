#pragma once

#include <stdexcept>
#include <string>

#define RASTERFEED_API __attribute__((visibility("default")))

namespace rasterfeed {

enum class ErrorKind {
  input,     ///< A file, a config value or an argument is wrong. The message says how to fix it.
  index,     ///< An index lies outside its dataset.
  system,    ///< The machine, a driver or another process failed.
  internal,  ///< A bug in rasterfeed.
};

/// The one exception that rasterfeed throws, also for errors that arose in another process. `what()` is one line.
class RASTERFEED_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace rasterfeed
