#include "cli/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "common/base/fail.h"
#include "common/config/spelling.h"

namespace rasterfeed::cli {
namespace {

/// Suggests the command or flag that the first unrecognised word most likely means. Empty if there is none.
std::string suggestion_for(const CLI::App& program) {
  const std::vector<std::string> words = program.remaining(true);
  if (words.empty()) return "";
  const bool has_command = !program.get_subcommands().empty();
  const CLI::App& app = has_command ? *program.get_subcommands()[0] : program;
  std::vector<std::string> known;
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  const std::string word = words[0].substr(0, words[0].find('='));
  std::optional<std::string> meant = near_miss(word, known);
  for (const std::string& name : known) {
    const bool begins_alike = word.size() > 3 && (name.starts_with(word) || word.starts_with(name));
    if (!meant && (begins_alike || std::ranges::is_permutation(word, name))) meant = name;
  }
  if (!meant || *meant == word) return "";
  return fmt::format("there is no {} '{}' (did you mean {}?)", word.starts_with('-') ? "flag" : "command", word,
                     *meant);
}

/// CLI11 would also list each flag's exclusions, which are easier to read in the error that they give.
class PlainHelp : public CLI::Formatter {
 public:
  PlainHelp() {
    column_width(34);
    label("SUBCOMMAND", "COMMAND");
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }
  std::string make_option_desc(const CLI::Option* option) const override {
    return option->get_description() + (option->get_required() ? " (required)" : "");
  }
};

}  // namespace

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
Flag Flag::excludes(const char* earlier_flag) const { return Flag(option_->excludes(earlier_flag)); }

Command Command::add(const char* name, const char* help, const char* footer) const {
  return Command(app_->add_subcommand(name, help)->footer(std::string(footer)));
}

void Command::heading(const char* name) const { app_->option_defaults()->group(name); }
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
  return Flag(app_->add_option_function<std::string>(flag, set, help)
                  ->check(CLI::IsMember(names).description(""))
                  ->type_name(fmt::format("{}", fmt::join(names, "|"))));
}

int run_command_line(int argc, char** argv, std::initializer_list<void (*)(Command)> commands) {
  CLI::App app("Feeds motion-prediction and planning models their rasters and vectors, exactly and fast.",
               "rasterfeed");
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", RASTERFEED_VERSION, "Show the version");
  app.require_subcommand(0, 1);
  app.footer("Start with `rasterfeed demo`. `rasterfeed COMMAND --help` lists a command's options.");
  app.formatter(std::make_shared<PlainHelp>());
  app.group("Commands");
  for (const auto add : commands) add(Command(&app));
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) fmt::print("{}", app.help());
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    const std::string suggestion = suggestion_for(app);
    fmt::print(stderr, "rasterfeed: error: {}; see `rasterfeed {}--help`\n",
               one_line(suggestion.empty() ? error.what() : suggestion), command);
    return 2;
  }
}

}  // namespace rasterfeed::cli
