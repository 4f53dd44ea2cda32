#!/usr/bin/env bash
# Installs what is missing, builds, and feeds trainers from a generated town.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-dependencies.sh
[[ -f build/build.ninja || -f build/Makefile ]] || cmake -B build -G Ninja -DRASTERFEED_TESTS=OFF
cmake --build build --parallel "$(nproc)"

town=build/town
build/bin/rasterfeed demo --out $town
if [[ -x build/bin/rasterfeed-train ]]; then
  echo "Now a CNN, through LibTorch (examples/train.cpp):"
  build/bin/rasterfeed-train $town/config.yaml $town scenes/town.zarr 50 cpu 16
else
  echo "This system has no LibTorch package, so examples/train.cpp was not built; docs/cpp.md says how to build it."
fi
echo "The samples look like this: $town/preview.png"
