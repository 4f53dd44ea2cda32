#include <cstdlib>

#include "cli/doctor/checks.h"
#include "cli/input.h"
#include "common/protocol/timeout.h"

namespace rasterfeed::cli {
namespace {

/// Returns the number of failed checks.
int print(const Verdicts& verdicts) {
  int wrong = 0;
  for (const auto& [health, topic, finding, fix] : verdicts) {
    constexpr std::array words = {"ok", "note", "WRONG"};
    fmt::print("{:<6} {:<18} {}\n", words[static_cast<int>(health)], topic, one_line(finding));
    if (!fix.empty()) fmt::print("{:<25} {}{}\n", "", health == Health::wrong ? "fix: " : "", fix);
    wrong += health == Health::wrong ? 1 : 0;
  }
  // Flush now, because the next check may take long and prints its progress to standard error.
  if (std::fflush(stdout) != 0) fail_system("cannot write the standard output ({})", errno_text());
  return wrong;
}

void run_doctor(const Input& input) {
  constexpr int usual_limit_s = 30;
  const int limit_s = std::getenv("RASTERFEED_TIMEOUT") != nullptr ? timeout_seconds() : usual_limit_s;
  int wrong = print(judge_host(survey_host()));
  wrong += print(judge_gpus(survey_gpus(limit_s)));
  wrong += print(judge_data(input));
  if (wrong > 0) fail_system("{} wrong", wrong == 1 ? "1 thing is" : fmt::format("{} things are", wrong));
  fmt::print("Nothing is wrong.\n");
}

}  // namespace

void add_doctor(Command program) {
  static Input input;
  const Command command = program.add(
      "doctor", "Check the machine and the data, and say how to fix what is wrong",
      "With --config and --source it builds the store and draws some samples. The exit status is 1 if something is "
      "wrong.");
  add_input_flags(command, input, false);
  command.on_run([] { run_doctor(input); });
}

}  // namespace rasterfeed::cli
