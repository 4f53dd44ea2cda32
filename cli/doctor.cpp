#include "cli/commands.h"

namespace rasterfeed::cli {

void add_doctor(CommandLine&) {}

}  // namespace rasterfeed::cli
