#include <rasterfeed/torch.h>

#include <cstdio>

namespace {

/// Batch number `wanted` of an augmented run over the caller's own indices that starts at `first`.
at::Tensor targets(rasterfeed::TorchLoader& loader, std::int64_t first, std::int64_t wanted) {
  rasterfeed::TorchEpoch epoch = loader.batches([] { return std::vector<std::int64_t>{1, 2}; }, 7, 1, first);
  for (std::int64_t number = first; number < wanted; ++number) epoch.next();
  return epoch.next()->at("agent_from_world");
}

}  // namespace

int main(int, char** argv) {
  const std::filesystem::path town = argv[1];
  const auto dataset =
      rasterfeed::Dataset::ego({rasterfeed::load_config(town / "config.yaml"), town, "scenes/town.zarr"})
          .subset({0, 1, 2, 3, 4});
  rasterfeed::TorchLoader pairs(dataset, {.batch_size = 2});
  std::vector<std::int64_t> frames;
  for (const rasterfeed::TorchBatch& batch : pairs) frames.push_back(batch.at("frame_index")[0].item<std::int64_t>());
  pairs.set_epoch(3);
  pairs.load_state(pairs.state());
  if (pairs.size() == 3 && frames == std::vector<std::int64_t>{0, 2, 4}) std::printf("batched");

  rasterfeed::TorchLoader loader(dataset, {.augment = {.rotate = 90}});
  const at::Tensor third = targets(loader, 0, 2);
  if (third.equal(targets(loader, 2, 2)) && !third.equal(targets(loader, 0, 0))) std::printf(" resumed");
  if (loader.stats().starts_with('{')) std::printf(" measured");

  rasterfeed::TorchRollout rollout(dataset);
  rollout.reset(std::array{rasterfeed::Rollout::Start{}});
  const at::Tensor drawn = rollout.draw(std::array{rasterfeed::Rollout::Subject{.frame = 3}}).at("image");
  const rasterfeed::Batch stored = *rasterfeed::Loader(dataset.subset({3}), {}).epoch().next();
  if (drawn.equal(rasterfeed::as_tensors(stored).at("image"))) std::printf(" rolled");
}
