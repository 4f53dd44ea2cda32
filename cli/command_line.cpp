#include "cli/command_line.h"

#include <CLI/CLI.hpp>

#include "common/base/fail.h"

namespace rasterfeed::cli {

double parse_number(std::string_view name, const std::string& word, double low, double high, bool whole) {
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);
  const bool sound = !word.empty() && *end == '\0' && value >= low && value <= high;
  if (!sound || (whole && value != std::floor(value))) {
    fail_input("{} is '{}'; give a {}number from {} to {}", name, word, whole ? "whole " : "", low, high);
  }
  return value;
}

Flag Flag::required() const { return Flag(option_->required()); }
Flag Flag::group(const char* name) const { return Flag(option_->group(name)); }
Flag Flag::excludes(const char* earlier_flag) const { return Flag(option_->excludes(earlier_flag)); }

void Command::footer(const char* text) const { app_->footer(text); }
void Command::on_run(std::function<void()> run) const { app_->callback(std::move(run)); }

Flag Command::text(const char* flag, const char* kind, const char* help,
                   const std::function<void(const std::string&)>& set) const {
  return Flag(app_->add_option_function<std::string>(flag, set, help)->type_name(kind));
}

Flag Command::path(const char* flag, fs::path& path, const char* kind, const char* help) const {
  return text(flag, kind, help, [&path](const std::string& word) { path = word; });
}

Flag Command::toggle(const char* flag, bool& value, const char* help, bool when_given) const {
  const auto set = [&value, when_given] { value = when_given; };
  return Flag(app_->add_flag_callback(flag, set, help));
}

Flag Command::numbers(const char* flag, std::vector<int>& values, const char* help) const {
  return Flag(app_->add_option(flag, values, help)->delimiter(',')->type_name("N,N"));
}

Flag Command::one_of(const char* flag, const std::vector<std::string>& names, const char* help,
                     const std::function<void(const std::string&)>& set) const {
  return Flag(app_->add_option_function<std::string>(flag, set, help)->check(CLI::IsMember(names))->type_name(""));
}

CommandLine::CommandLine()
    : app_(std::make_unique<CLI::App>(
          "Feeds trainers l5kit's bird's-eye rasters, byte for byte, at the speed of their GPUs.", "rasterfeed")) {
  app_->set_version_flag("--version", RASTERFEED_VERSION);
  app_->require_subcommand(0, 1);
  app_->footer("Start with `rasterfeed demo`. `rasterfeed COMMAND --help` lists a command's options.");
  app_->get_formatter()->column_width(34);
}

CommandLine::~CommandLine() = default;

Command CommandLine::add(const char* name, const char* help) { return Command(app_->add_subcommand(name, help)); }

int CommandLine::run(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
    if (app_->get_subcommands().empty()) fmt::print("{}", app_->help());
    return 0;
  } catch (const CLI::Success& request) {
    return app_->exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string command = app_->get_subcommands().empty() ? "" : app_->get_subcommands()[0]->get_name() + " ";
    fmt::print(stderr, "rasterfeed: error: {}; see `rasterfeed {}--help`\n", one_line(error.what()), command);
    return 2;
  }
}

}  // namespace rasterfeed::cli
