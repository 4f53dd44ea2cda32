#pragma once

#include "common/base/fail.h"
#include "producer/sample/layers/agent_boxes.h"
#include "producer/shape_list/project.h"

namespace rasterfeed {

/// The error for a box or a shape of this World that project() could not take.
[[noreturn]] inline void refuse_out_of_range(const World& world, const OutOfRange& fault) {
  if (fault.box != nullptr) world.refuse(AgentBoxes::state_of(*fault.box));
  fail_input("{}: the shape at ({:.0f}, {:.0f}) reaches over {} pixels from the image; raise pixel_size",
             world.map().name, fault.outline->bounds->min_x, fault.outline->bounds->min_y,
             most_coordinate >> subpixel_bits);
}

}  // namespace rasterfeed
