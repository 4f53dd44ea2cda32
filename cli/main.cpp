#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <map>

#include "cli/commands.h"
#include "common/limits.h"
#include "launcher/launcher.h"

namespace rasterfeed::cli {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

struct Arguments {
  Input input;
  LoaderOptions loader;
  fs::path indices;
  fs::path out;
  double seconds = 10;
  int count = 16;
  int steps = 200;
  bool json = false;
};

template <typename Value>
CLI::Option* add_choice(CLI::App* command, const char* flag, Value& value, const std::map<std::string, Value>& choices,
                        const char* help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& [name, meaning] : choices) names.push_back(name);
  const auto set = [&value, choices](const std::string& name) { value = choices.at(name); };
  return command->add_option_function<std::string>(flag, set, help)->check(CLI::IsMember(names))->type_name("");
}

CLI::Option* add_path(CLI::App* command, const char* flag, fs::path& path, const char* kind, const char* help) {
  return command
      ->add_option_function<std::string>(
          flag, [&path](const std::string& text) { path = text; }, help)
      ->type_name(kind);
}

/// CLI11 alone would read 010 as octal, and its message for a word names no fix.
template <typename Number>
CLI::Option* add_number(CLI::App* command, const char* flag, Number& number, double low, double high,
                        const char* help) {
  const auto set = [&number, flag, low, high](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool sound = !text.empty() && *end == '\0' && value >= low && value <= high;
    if (!sound || (std::is_integral_v<Number> && value != std::floor(value))) {
      fail_input("{} is '{}'; give a {}number from {} to {}", flag, text, std::is_integral_v<Number> ? "whole " : "",
                 low, high);
    }
    number = static_cast<Number>(value);
  };
  return command->add_option_function<std::string>(flag, set, help)->type_name("N");
}

void add_input(CLI::App* command, Input& input) {
  const auto group = [](CLI::Option* option) { return option->group("Input"); };
  group(add_path(command, "--config", input.config, "FILE", "An l5kit YAML config"))->required();
  group(add_path(command, "--data", input.data, "DIR", "The dataset's folder (default: $L5KIT_DATA_FOLDER)"));
  group(add_path(command, "--zarr", input.zarr, "KEY", "The zarr within it, such as scenes/train.zarr"))->required();
  group(add_choice(command, "--dataset", input.ego, {{"agent", false}, {"ego", true}},
                   "l5kit's AgentDataset (default) or EgoDataset"));
  group(add_number(command, "--min-frame-history", input.selection.min_frame_history, 0, 1e6,
                   "Past frames that an agent needs (default: 10)"));
  group(add_number(command, "--min-frame-future", input.selection.min_frame_future, 0, 1e6,
                   "Future frames that an agent needs (default: 1)"));
}

void add_renderers(CLI::App* command, RendererOptions& renderers) {
  const auto group = [](CLI::Option* option) { return option->group("Drawing"); };
  group(add_choice(command, "--renderer", renderers.kind,
                   {{"auto", Renderer::automatic}, {"cpu", Renderer::cpu}, {"gl", Renderer::gl}},
                   "Who draws; the bytes are the same (default: auto)"));
  group(add_number(command, "--workers", renderers.workers, 1, limits::workers,
                   "Renderer processes (default: one a core, or one a GPU for gl)"));
  group(command->add_option("--render-gpus", renderers.gpus, "CUDA numbers of the GPUs that gl draws on, such as 0,1"))
      ->delimiter(',')
      ->type_name("N,N");
}

void add_drawing(CLI::App* command, LoaderOptions& loader) {
  add_renderers(command, loader.renderers);
  add_path(command, "--launcher", loader.launcher, "DIR",
           "Use the `rasterfeed serve` at this folder, and its renderers")
      ->group("Drawing")
      ->excludes("--renderer")
      ->excludes("--workers")
      ->excludes("--render-gpus");
}

void add_device(CLI::App* command, LoaderOptions& loader) {
  const auto set = [&loader](const std::string& name) { loader.device = Device::parse(name); };
  command->add_option_function<std::string>("--device", set, "Where batches are made: cpu (default) or cuda:N")
      ->type_name("D");
  command->add_flag_callback(
      "--no-gl-direct", [&loader] { loader.gl_direct = false; },
      "Send gl's pixels through the host, even on the trainer's GPU");
}

void add_commands(CLI::App& app, Arguments& a) {
  CLI::App* command = app.add_subcommand("demo", "Generate a town in Lyft's formats, and train a small model on it");
  add_path(command, "--out", a.out, "DIR", "The town's folder (default: rasterfeed-demo)");
  add_number(command, "--steps", a.steps, 0, 1e9, "Batches to train on (default: 200)");
  add_drawing(command, a.loader);
  command->callback([&a] { run_demo(a.loader, a.out.empty() ? "rasterfeed-demo" : a.out, a.steps); });

  command = app.add_subcommand("prepare", "Build a dataset's store now, and not on first use");
  command->footer("The store goes to $RASTERFEED_CACHE, else ~/.cache/rasterfeed. The data is only read.");
  add_input(command, a.input);
  command->callback([&a] { run_prepare(a.input); });

  command = app.add_subcommand("preview", "Write a PNG sheet of samples with their target paths");
  add_path(command, "--out", a.out, "FILE", "The picture (default: preview.png)");
  add_number(command, "--count", a.count, 1, most_previews, "Samples to pick at random (default: 16)");
  add_number(command, "--seed", a.loader.seed, 0, 1e15, "Picks other samples (default: 0)");
  add_path(command, "--indices", a.indices, "FILE", "Show the samples that this .npy file lists")->excludes("--count");
  add_input(command, a.input);
  add_drawing(command, a.loader);
  command->callback(
      [&a] { run_preview(a.input, a.loader, a.indices, a.count, a.out.empty() ? "preview.png" : a.out); });

  command = app.add_subcommand("export", "Write samples as one KEY.npy for each key; the image is uint8");
  add_path(command, "--out", a.out, "DIR", "The folder for the files")->required();
  add_path(command, "--indices", a.indices, "FILE", "A .npy file of the samples to write, in order (default: all)");
  add_device(command, a.loader);
  add_input(command, a.input);
  add_drawing(command, a.loader);
  command->callback([&a] { run_export(a.input, a.loader, a.indices, a.out); });

  command = app.add_subcommand("bench", "Measure how fast shuffled batches reach a trainer");
  a.loader.batch_size = 64;
  a.loader.image_dtype = DType::uint8;
  add_number(command, "--batch-size", a.loader.batch_size, 1, limits::batch_size, "Samples a batch (default: 64)");
  add_choice(command, "--dtype", a.loader.image_dtype,
             {{"uint8", DType::uint8},
              {"float16", DType::float16},
              {"bfloat16", DType::bfloat16},
              {"float32", DType::float32}},
             "The image's type (default: uint8)");
  add_number(command, "--shuffle-window", a.loader.shuffle_window, 1, 1e9,
             "Mix only this many scenes at a time, for a store larger than memory");
  command->add_flag("--channels-last", a.loader.channels_last, "The image's memory format");
  add_number(command, "--seconds", a.seconds, 0.01, 1e6, "How long to measure, after start-up (default: 10)");
  command->add_flag("--json", a.json, "Print the result as JSON");
  add_device(command, a.loader);
  add_input(command, a.input);
  add_drawing(command, a.loader);
  command->callback([&a] { run_bench(a.input, a.loader, a.seconds, a.json); });

  command = app.add_subcommand("serve", "Run a launcher for any number of trainers, until Ctrl-C");
  add_path(command, "--launcher", a.loader.launcher, "DIR", "A folder for its sockets, which trainers name too")
      ->required();
  add_renderers(command, a.loader.renderers);
  command->callback([&a] {
    if (a.loader.launcher.empty()) fail_input("--launcher is empty; name a folder");
    serve(make_launch_options(a.loader.renderers, -1), a.loader.launcher);
  });
}

int run(int argc, char** argv) {
  CLI::App app("Feeds trainers l5kit's bird's-eye rasters, byte for byte, at the speed of their GPUs.", "rasterfeed");
  app.set_version_flag("--version", RASTERFEED_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Start with `rasterfeed demo`. `rasterfeed COMMAND --help` lists a command's options.");
  app.get_formatter()->column_width(34);
  Arguments arguments;
  arguments.loader.hooks.while_waiting = stop_if_interrupted;
  add_commands(app, arguments);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) fmt::print("{}", app.help());
    if (std::fflush(stdout) != 0) fail_system("cannot write the standard output ({})", errno_text());
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    fmt::print(stderr, "rasterfeed: error: {}; see `rasterfeed {}--help`\n", one_line(error.what()), command);
    return 2;
  } catch (...) {
    if (stop_signal == 0) fmt::print(stderr, "rasterfeed: error: {}\n", current_error().what());
    return 1;
  }
}

}  // namespace

void stop_if_interrupted() {
  if (stop_signal != 0) fail_system("interrupted");
}

}  // namespace rasterfeed::cli

int main(int argc, char** argv) {
  using rasterfeed::cli::stop_signal;
  // Otherwise a socket or a file would take a closed stream's number, and receive its text.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  struct sigaction note {};
  note.sa_handler = [](int signal) { stop_signal = signal; };
  note.sa_flags = SA_RESETHAND;  // A second Ctrl-C ends the program at once.
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &note, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = rasterfeed::cli::run(argc, argv);
  if (stop_signal != 0) std::raise(stop_signal);  // So that a calling script stops too.
  return status;
}
