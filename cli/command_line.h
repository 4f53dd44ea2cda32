#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "common/os/files.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

/// A thin wrapper that keeps CLI11's header, which is slow to compile, out of the commands' sources.
namespace rasterfeed::cli {

/// CLI11 alone would read 010 as octal, and its error for a non-number suggests no fix.
double parse_number(std::string_view name, const std::string& word, double low, double high, bool whole);

class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}
  Flag required() const;
  Flag excludes(const char* earlier_flag) const;

 private:
  CLI::Option* option_;
};

/// The program, or one of its commands. Variables that are bound to flags must outlive the parsing, so they are static.
class Command {
 public:
  explicit Command(CLI::App* app) : app_(app) {}

  Command add(const char* name, const char* help, const char* footer = "") const;
  /// The help lists all later flags under this heading.
  void heading(const char* name) const;
  void on_run(std::function<void()> run) const;

  Flag text(const char* flag, const char* kind, const char* help,
            const std::function<void(const std::string&)>& set) const;
  Flag path(const char* flag, fs::path& path, const char* kind, const char* help) const;
  Flag toggle(const char* flag, bool& value, const char* help, bool when_given = true) const;
  Flag numbers(const char* flag, std::vector<int>& values, const char* help) const;

  template <typename Number>
  Flag number(const char* flag, Number& value, double low, double high, const char* help) const {
    return text(flag, "N", help, [=, &value](const std::string& word) {
      value = static_cast<Number>(parse_number(flag, word, low, high, std::is_integral_v<Number>));
    });
  }

  template <typename Value>
  Flag choice(const char* flag, Value& value, const std::map<std::string, Value>& choices, const char* help) const {
    std::vector<std::string> names;
    names.reserve(choices.size());
    for (const auto& [name, meaning] : choices) names.push_back(name);
    return one_of(flag, names, help, [&value, choices](const std::string& name) { value = choices.at(name); });
  }

 private:
  Flag one_of(const char* flag, const std::vector<std::string>& names, const char* help,
              const std::function<void(const std::string&)>& set) const;

  CLI::App* app_;
};

/// Adds the commands and runs the one that is named, letting its exceptions through. Returns the exit status.
int run_command_line(int argc, char** argv, std::initializer_list<void (*)(Command)> commands);

}  // namespace rasterfeed::cli
