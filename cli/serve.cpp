#include "cli/loader_flags.h"
#include "launcher/launcher.h"

namespace rasterfeed::cli {

void add_serve(CommandLine& line) {
  struct Values {
    fs::path folder;
    RendererOptions renderers;
  };
  auto& v = line.keep<Values>();
  const Command command = line.add("serve", "Run a launcher for any number of trainers, until Ctrl-C");
  command.path("--launcher", v.folder, "DIR", "A folder for its sockets, which trainers name too").required();
  add_renderer_flags(command, v.renderers);
  command.on_run([&v] {
    if (v.folder.empty()) fail_input("--launcher is empty; name a folder");
    serve(make_launch_options(v.renderers, -1), v.folder);
  });
}

}  // namespace rasterfeed::cli
