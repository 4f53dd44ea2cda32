#pragma once

#include "common/config/paints.h"
#include "producer/sample/layers/agent_boxes.h"

namespace rasterfeed {

/// Adds a paint of boxes to the list's latest layer: at each of its frames, as boxes or as marks of heading, and each
/// in the colour of its value.
void add_box_paint(const ResolvedPaint& paint, const View& view, AgentBoxes& boxes, ShapeList& list);

}  // namespace rasterfeed
