#include "consumer/loader/perturber.h"

#include <cmath>
#include <map>

#include "common/base/limits.h"
#include "common/base/random.h"

namespace rasterfeed {
namespace {

void check_perturbation(const Perturbation& perturbation, const Config& config) {
  if (!(perturbation.probability >= 0 && perturbation.probability <= 1)) {
    fail_input("the perturbation's probability is {}; give a chance from 0 to 1", perturbation.probability);
  }
  if (!(perturbation.min_displacement >= 0)) {
    fail_input("the perturbation's min_displacement is {}; give metres from 0", perturbation.min_displacement);
  }
  if (!perturbation.offsets) fail_input("the perturbation has no offsets; give it a generator");
  if (config.future_num_frames == 0 && config.seconds_seen.future == 0) {
    fail_input("a perturbation fits a way back to the future path, and {} is 0; give at least 1",
               config.seconds_seen.past > 0 ? "scene.time.future" : "future_num_frames");
  }
}

Offset checked_offset(const Offset& offset) {
  const auto is_valid = [](double value) { return std::abs(value) <= limits::metres_from_recording; };
  if (is_valid(offset.lateral) && is_valid(offset.longitudinal) && is_valid(offset.yaw)) return offset;
  fail_input("the perturbation's generator gave the offset ({}, {}, {}); it must give finite values of at most {}",
             offset.lateral, offset.longitudinal, offset.yaw, limits::metres_from_recording);
}

}  // namespace

Perturber::Perturber(const Dataset::Impl& dataset) : dataset_(dataset) {
  std::map<const Perturbation*, std::shared_ptr<const Perturbation>> copies;
  for (std::size_t i = 0; i < dataset.listed.size(); ++i) {
    const Perturbation* given = dataset.listed[i].perturbation.get();
    if (given == nullptr || given->probability == 0) continue;
    check_perturbation(*given, dataset.source_at(i).spec.config);
    if (!copies.contains(given)) copies[given] = std::make_shared<const Perturbation>(*given);
    perturbations_.resize(dataset.listed.size());
    perturbations_[i] = copies[given];
  }
}

void Perturber::choose(const PlannedBatch& batch, std::vector<SamplePerturbation>& chosen) const {
  // Augmentation takes its random numbers from the same key at small indices, so these two indices are large.
  enum RandomIndex : std::uint64_t { is_perturbed = 1ULL << 62, offset_key };
  for (std::size_t row = chosen.size(); !perturbations_.empty() && row < batch.indices.size(); ++row) {
    const std::int64_t index = batch.indices[row];
    const std::uint32_t source = dataset_.list_index_of(index);
    const Perturbation* perturbation = perturbations_[source].get();
    const std::uint64_t key = random_key(batch.seed, batch.epoch, batch.first_position + row);
    // As in l5kit, a Lyft sample without a whole future takes no offset. That matters to a generator that replays them.
    const OpenSource& open = dataset_.source_at(source);
    const bool follows_l5kit = open.scenes.conventions.follows_l5kit && open.spec.config.seconds_seen.future == 0;
    if (perturbation != nullptr && uniform(key, is_perturbed) < perturbation->probability &&
        (!follows_l5kit || dataset_.has_whole_future(index))) {
      chosen.push_back(
          {checked_offset(perturbation->offsets(mix(mix(key) ^ offset_key))), perturbation->min_displacement});
    } else {
      chosen.emplace_back();
    }
  }
}

}  // namespace rasterfeed
