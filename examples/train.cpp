// Trains a small CNN to predict agents' paths, with the Lyft competition's loss.
//
//   rasterfeed-train CONFIG DATA SOURCE [STEPS [DEVICE [BATCH_SIZE]]]
//
// SOURCE is any dataset within the folder DATA: scenes/train.zarr for Lyft, train for Argoverse 2, training for Waymo.
#include <rasterfeed/torch.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/pooling.h>
#include <torch/optim/adam.h>
#include <torch/utils.h>

#include <chrono>
#include <cstdio>

namespace {

namespace nn = torch::nn;
using Clock = std::chrono::steady_clock;

constexpr int modes = 3;

/// For each mode: a step for each future frame, then a confidence.
nn::Sequential make_model(int channels, int future_frames) {
  nn::Sequential model(nn::Conv2d(nn::Conv2dOptions(channels, 16, 4).stride(4)), nn::BatchNorm2d(16), nn::ReLU());
  for (const int width : {16, 32, 64}) {
    model->push_back(nn::Conv2d(nn::Conv2dOptions(width, 2 * width, 3).stride(2).padding(1)));
    model->push_back(nn::BatchNorm2d(2 * width));
    model->push_back(nn::ReLU());
  }
  model->push_back(nn::AdaptiveAvgPool2d(7));
  model->push_back(nn::Flatten());
  model->push_back(nn::Linear(128 * 7 * 7, 128));
  model->push_back(nn::ReLU());
  model->push_back(nn::Linear(128, modes * (2 * future_frames + 1)));
  return model;
}

/// The negative log-likelihood of the true path under a mixture of unit Gaussians.
torch::Tensor likelihood_loss(const torch::Tensor& output, const torch::Tensor& target,
                              const torch::Tensor& available) {
  const std::int64_t size = target.size(0);
  const torch::Tensor by_mode = output.view({size, modes, -1});
  const torch::Tensor paths = by_mode.slice(2, 0, -1).reshape({size, modes, -1, 2}).cumsum(2) * 0.1;
  const torch::Tensor squares = ((paths - target.unsqueeze(1)).square().sum(3) * available.unsqueeze(1)).sum(2);
  return -(by_mode.select(2, -1).log_softmax(1) - squares / 2).logsumexp(1).mean();
}

int positive(const char* text, const char* name) {
  char* end = nullptr;
  const long value = std::strtol(text, &end, 10);
  if (*end != '\0' || value < 1 || value > 1'000'000'000) {
    throw std::invalid_argument(std::string(name) + " must be a whole number from 1");
  }
  return static_cast<int>(value);
}

void train(const rasterfeed::Source& source, int steps, const std::string& device, int batch_size) {
  const rasterfeed::Dataset dataset = rasterfeed::Dataset::agents(source);
  rasterfeed::TorchLoader loader(dataset, {.batch_size = batch_size,
                                           .shuffle = true,
                                           .drop_last = true,
                                           .device = rasterfeed::Device::parse(device),
                                           .channels_last = true});
  if (loader.size() == 0) throw std::invalid_argument("the dataset is smaller than one batch; lower BATCH_SIZE");

  torch::manual_seed(0);
  nn::Sequential model = make_model(dataset.image_shape()[0], source.config.future_num_frames);
  model->to(torch::Device(device));
  torch::optim::Adam optimiser(model->parameters(), 1e-3);

  const int report_every = std::max(steps / 10, 1);
  torch::Tensor loss_sum = torch::zeros({}, torch::Device(device));
  Clock::duration waited{};
  Clock::time_point reported = Clock::now();
  Clock::time_point asked = reported;
  for (int step = 0; step < steps;) {
    for (const rasterfeed::TorchBatch& batch : loader) {
      waited += Clock::now() - asked;
      const torch::Tensor loss = likelihood_loss(model->forward(batch.at("image")), batch.at("target_positions"),
                                                 batch.at("target_availabilities"));
      optimiser.zero_grad();
      loss.backward();
      optimiser.step();
      loss_sum += loss.detach();
      if (++step % report_every == 0) {
        const double mean_loss = loss_sum.item<double>() / report_every;
        const std::chrono::duration<double> elapsed = Clock::now() - reported;
        std::printf("step %5d  loss %8.1f  %7.0f samples/s  waiting for data %4.1f%%\n", step, mean_loss,
                    report_every * batch_size / elapsed.count(), 100 * (waited / elapsed));
        std::fflush(stdout);
        loss_sum.zero_();
        waited = {};
        reported = Clock::now();
      }
      if (step == steps) break;
      asked = Clock::now();
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4 || argc > 7) {
    std::fprintf(stderr, "usage: %s CONFIG DATA SOURCE [STEPS=300 [DEVICE=cpu [BATCH_SIZE=32]]]\n", argv[0]);
    return 2;
  }
  try {
    train({.config = rasterfeed::load_config(argv[1]), .data_root = argv[2], .path = argv[3]},
          argc > 4 ? positive(argv[4], "STEPS") : 300, argc > 5 ? argv[5] : "cpu",
          argc > 6 ? positive(argv[6], "BATCH_SIZE") : 32);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
