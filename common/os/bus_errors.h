#pragma once

#include <functional>

namespace rasterfeed {

/// Runs `work`. If it touches a page of a mapped file that is no longer there, it is abandoned and this returns false.
/// That happens when the file was shortened, or was deleted by another node of a network disk, and it would otherwise
/// end the process with SIGBUS. Bus errors anywhere else still go to the handler that the program has set.
///
/// Abandoned work runs no destructor. So it may leak, and the objects that it was using must be discarded.
[[nodiscard]] bool survives_bus_errors(const std::function<void()>& work);

}  // namespace rasterfeed
