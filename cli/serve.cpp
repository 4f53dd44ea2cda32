#include "cli/loader_flags.h"
#include "launcher/launcher.h"

namespace rasterfeed::cli {

void add_serve(Command program) {
  static struct {
    fs::path folder;
    RendererOptions renderers;
    int share_window = LaunchOptions{}.share_window;
  } v;
  const Command command = program.add("serve", "Run renderers that several trainers share, until Ctrl-C");
  command.path("--launcher", v.folder, "DIR", "The folder through which trainers reach it; give them the same")
      .required();
  command.number(
      "--share-window", v.share_window, 0, 65536,
      "Trainers that want the same samples share them while at most N samples apart (default: 4096; 0: never)");
  add_renderer_flags(command, v.renderers);
  command.on_run([] {
    if (v.folder.empty()) fail_input("--launcher is empty; name a folder");
    LaunchOptions options = make_launch_options(v.renderers, -1);
    options.share_window = v.share_window;
    serve(options, v.folder);
  });
}

}  // namespace rasterfeed::cli
