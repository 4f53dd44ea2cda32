#include "cli/commands.h"

namespace rasterfeed::cli {

void add_stats(CommandLine&) {}

}  // namespace rasterfeed::cli
