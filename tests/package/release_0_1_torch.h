#pragma once

// This uses all of torch.h as rasterfeed 0.1.0 had it. Never change it to follow that header.
#include <rasterfeed/torch.h>

/// The dataset's sample i must have the frame_index i, and there must be five.
inline bool torch_adapter_of_release_0_1_works(const rasterfeed::Dataset& dataset) {
  const auto first_frame = [](const rasterfeed::TorchBatch& batch) {
    return batch.at("frame_index")[0].item<std::int64_t>();
  };
  std::vector<std::int64_t> frames;
  rasterfeed::TorchLoader loader(dataset, {.batch_size = 2});
  for (const rasterfeed::TorchBatch& batch : loader) frames.push_back(first_frame(batch));

  loader.set_epoch(3);
  rasterfeed::TorchEpoch epoch = loader.epoch();
  frames.push_back(first_frame(*epoch.next()));
  loader.load_state(loader.state());
  for (const rasterfeed::TorchBatch& batch : loader.epoch()) frames.push_back(first_frame(batch));

  frames.push_back(first_frame(*loader.batches([] { return std::vector<std::int64_t>{1}; }).next()));
  return loader.size() == 3 && frames == std::vector<std::int64_t>{0, 2, 4, 0, 2, 4, 1};
}
