#include "consumer/order/resume_state.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/base/random.h"

namespace rasterfeed {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view separator = "; ";

[[noreturn]] void refuse_key(std::string_view key) {
  fail_input("the resume state has no valid '{}'; pass what a rasterfeed loader's state gave, unchanged", key);
}

std::uint64_t count_at(const Json& json, const char* key, std::uint64_t most = UINT64_MAX) {
  if (!json.contains(key) || !json[key].is_number_unsigned() || json[key].get<std::uint64_t>() > most) refuse_key(key);
  return json[key].get<std::uint64_t>();
}

template <typename T>
std::optional<T> optional_at(const Json& json, const char* key, bool (Json::*is_valid)() const noexcept) {
  if (!json.contains(key) || json[key].is_null()) return std::nullopt;
  if (!(json[key].*is_valid)()) refuse_key(key);
  return json[key].get<T>();
}

SamplerState read_sampler(const Json& json, std::uint64_t version, std::int64_t position) {
  SamplerState sampler{.generator = optional_at<std::string>(json, "generator", &Json::is_string),
                       .epoch = optional_at<std::int64_t>(json, "sampler_epoch", &Json::is_number_integer)};
  if (position == 0) return sampler;
  const std::uint64_t checksum = count_at(json, "checksum", INT64_MAX);
  sampler.checksum = static_cast<std::uint32_t>(checksum);
  sampler.rank = static_cast<int>(version == 1 ? count_at(json, "rank", INT32_MAX) : checksum >> 32);
  sampler.world_size = static_cast<int>(count_at(json, "world_size", INT32_MAX));
  sampler.finished = optional_at<bool>(json, "finished", &Json::is_boolean).value_or(false);
  return sampler;
}

std::string_view first_part(std::string_view text) { return text.substr(0, text.find(separator)); }

}  // namespace

std::string ResumeState::to_json() const {
  Json json{
      {"version", version}, {"order", fmt::format("{}{}{}", order, separator, fingerprint)}, {"samples", samples}};
  if (seed) json["seed"] = *seed;
  json["epoch"] = epoch;
  json["position"] = position;
  if (sampler) {
    json["generator"] = sampler->generator ? Json(*sampler->generator) : Json();
    json["sampler_epoch"] = sampler->epoch ? Json(*sampler->epoch) : Json();
    // A distributed checkpoint may take each key from another rank, so the checksum includes its rank's number.
    json["checksum"] = static_cast<std::uint64_t>(sampler->rank) << 32 | sampler->checksum;
    json["finished"] = sampler->finished;
    json["rank"] = sampler->rank;
    json["world_size"] = sampler->world_size;
  }
  return json.dump();
}

ResumeState ResumeState::from_json(std::string_view text) {
  constexpr std::size_t most_bytes = 1 << 15;  // torch's random state takes 7 KB.
  const auto json = Json::parse(text.substr(0, most_bytes), nullptr, false);
  const std::uint64_t saved_version = count_at(json, "version");
  if (saved_version == 0) refuse_key("version");
  if (saved_version > version) {
    fail_input("the resume state has version {}, and this rasterfeed reads up to {}; upgrade it", saved_version,
               version);
  }
  const auto order = optional_at<std::string>(json, "order", &Json::is_string);
  if (!order) refuse_key("order");

  ResumeState state{.order = std::string(first_part(*order))};
  state.fingerprint = order->substr(std::min(state.order.size() + separator.size(), order->size()));
  if (saved_version > 1 && state.fingerprint.empty()) refuse_key("order");
  const bool sampled = state.order == sampler_order;
  state.samples = static_cast<std::int64_t>(count_at(json, "samples", INT64_MAX));
  if (!sampled || json.contains("seed")) state.seed = count_at(json, "seed");
  state.epoch = count_at(json, "epoch");
  state.position = static_cast<std::int64_t>(count_at(json, "position", sampled ? INT64_MAX / 2 : state.samples));
  if (sampled) state.sampler = read_sampler(json, saved_version, state.position);
  return state;
}

std::uint64_t hash_weights(std::span<const double> weights) {
  constexpr int ignored_bits = 32;  // This leaves six decimal digits.
  std::uint64_t hash = 0;
  for (const double weight : weights) {
    const std::uint64_t bits = weight == 0 ? 0 : std::bit_cast<std::uint64_t>(weight);
    hash = mix(hash ^ ((bits + (1ULL << (ignored_bits - 1))) >> ignored_bits));
  }
  return hash;
}

std::string fingerprint_text(std::uint64_t samples, std::uint64_t weights) {
  const std::string text = fmt::format("samples {:016x}", samples);
  return weights == 0 ? text : fmt::format("{}{}weights {:016x}", text, separator, weights);
}

void require_same_stream(const ResumeState& saved, const ResumeState& own) {
  if (saved.samples != own.samples || saved.order != own.order) {
    fail_input("the resume state is for {} samples, {}, but this loader has {}, {}; use the same dataset and order",
               saved.samples, saved.order, own.samples, own.order);
  }
  if (saved.fingerprint.empty() || saved.fingerprint == own.fingerprint) return;
  if (first_part(saved.fingerprint) != first_part(own.fingerprint)) {
    fail_input(
        "the resume state is for other samples than this loader's, though for as many; use the same dataset, or start "
        "afresh without the state");
  }
  fail_input(
      "the resume state is for other weights than this loader's; use the same, or start afresh without the state");
}

}  // namespace rasterfeed
