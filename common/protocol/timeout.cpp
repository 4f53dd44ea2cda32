#include "common/protocol/timeout.h"

#include "common/base/fail.h"
#include "common/os/ranks.h"
#include "common/protocol/launch_options.h"

namespace rasterfeed {

int timeout_seconds() {
  const auto text = own_variable("RASTERFEED_TIMEOUT");
  if (!text) return LaunchOptions{}.job_timeout_s;
  const int seconds = number_in(own_variable, "RASTERFEED_TIMEOUT").value_or(0);
  if (seconds < 1) fail_input("RASTERFEED_TIMEOUT is '{}'; give whole seconds, from 1", *text);
  return seconds;
}

}  // namespace rasterfeed
