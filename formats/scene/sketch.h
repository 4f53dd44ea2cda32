#pragma once

#include "formats/scene/keys.h"

namespace rasterfeed::scene {

SketchStyle sketch_style_of(const Settings& settings);
void sketch_sample(const Keys& keys, const SampleValues& sample, Sketch& sketch);

}  // namespace rasterfeed::scene
