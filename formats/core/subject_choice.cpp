#include "formats/core/subject_choice.h"

#include "formats/core/formats.h"

namespace rasterfeed {

std::optional<SubjectChoice> subject_choice(const Config& config) {
  const Formats formats(config);
  for (const auto& format : formats.chosen()) {
    if (const std::optional<SubjectChoice> choice = format->subjects()) return choice;
  }
  return std::nullopt;
}

}  // namespace rasterfeed
