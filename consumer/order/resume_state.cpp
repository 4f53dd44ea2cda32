#include "consumer/order/resume_state.h"

#include <nlohmann/json.hpp>

#include "common/base/fail.h"

namespace rasterfeed {

std::string ResumeState::to_json() const {
  return nlohmann::ordered_json{{"version", version}, {"order", order}, {"samples", samples},
                                {"seed", seed},       {"epoch", epoch}, {"position", position}}
      .dump();
}

ResumeState ResumeState::from_json(std::string_view text) {
  constexpr std::size_t most_bytes = 4096;
  const auto json = nlohmann::json::parse(text.substr(0, most_bytes), nullptr, false);
  const auto refuse = [](std::string_view key) {
    fail_input("the resume state has no sound '{}'; pass what a rasterfeed loader's state gave, unchanged", key);
  };
  const auto count = [&](const char* key, std::uint64_t most = UINT64_MAX) {
    if (!json.contains(key) || !json[key].is_number_unsigned() || json[key].get<std::uint64_t>() > most) refuse(key);
    return json[key].get<std::uint64_t>();
  };
  if (count("version") != version) {
    fail_input("the resume state has version {}, and this rasterfeed reads {}; upgrade it", count("version"), version);
  }
  if (!json.contains("order") || !json["order"].is_string()) refuse("order");
  const std::uint64_t samples = count("samples", INT64_MAX);
  return {json["order"], static_cast<std::int64_t>(samples), count("seed"), count("epoch"),
          static_cast<std::int64_t>(count("position", samples))};
}

}  // namespace rasterfeed
