#include <rasterfeed/loader.h>

#include <cstdio>

int main(int, char** argv) {
  const std::filesystem::path town = argv[1];
  const auto dataset =
      rasterfeed::Dataset::ego({rasterfeed::load_config(town / "config.yaml"), town, "scenes/town.zarr"});
  for (const rasterfeed::Batch& batch : rasterfeed::Loader(dataset.subset({0, 1, 2}), {.batch_size = 2})) {
    std::printf("%zu ", batch["image"].bytes() / (25 * 224 * 224 * sizeof(float)));
  }
  try {
    dataset.info(dataset.size());
  } catch (const rasterfeed::Error&) {
    std::printf("refused");
  }
}
