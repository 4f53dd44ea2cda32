#!/usr/bin/env bash
# On x86-64 Debian 12, builds for 64-bit Arm into $ARM_BUILD (default: build-arm), and runs the pixel tests under QEMU.
# With $RASTERFEED_SHARED, it also compares real scenes with l5kit's samples. Arguments go to cmake.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-dependencies.sh --tests g++-aarch64-linux-gnu qemu-user
work=$(realpath -m "${ARM_BUILD:-build-arm}")
sysroot=$work/sysroot
libraries=$sysroot/usr/lib/aarch64-linux-gnu

# Arm's packages are unpacked into a folder. Installing them beside this machine's own could replace some of those.
if [[ ! -f $sysroot/complete ]]; then
  mkdir -p "$work"/apt/{lists,archives}/partial "$sysroot"
  touch "$work/apt/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$work/apt"
    -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt")
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --no-install-recommends libc6-dev libboost1.81-dev libzmq3-dev cppzmq-dev \
    libspdlog-dev libfmt-dev libyaml-cpp-dev nlohmann-json3-dev libcli11-dev libblosc-dev zlib1g-dev libzstd-dev \
    libxxhash-dev libprotozero-dev libhwy-dev libpng-dev libgtest-dev libopencv-imgproc-dev
  for package in "$work"/apt/archives/*.deb; do dpkg --extract "$package" "$sysroot"; done
  find "$sysroot" -lname '/*' | while read -r link; do ln -sfn "$sysroot$(readlink "$link")" "$link"; done
  cp -a "$libraries"/{blas,lapack}/*.so* "$libraries" # OpenCV loads these, which only an installation would link there.
  touch "$sysroot/complete"
fi

export PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$sysroot/usr/share/pkgconfig
cmake -B "$work/objects" -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_SYSROOT="$sysroot" -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 -DRASTERFEED_CUDA=OFF -DRASTERFEED_GL=OFF -DRASTERFEED_EXAMPLES=OFF "$@"
cmake --build "$work/objects" --target test_producer test_consumer

export QEMU_LD_PREFIX=$sysroot
export QEMU_CPU=neoverse-n1 # The default has SVE, which is very slow to emulate.
qemu-aarch64 "$work/objects/bin/test_producer"
qemu-aarch64 "$work/objects/bin/test_consumer" --gtest_filter='Expansion.*'

if [[ -z ${RASTERFEED_SHARED:-} ]]; then
  echo "skipped the real scenes: RASTERFEED_SHARED does not name a folder with golden files"
  exit 0
fi
cmake --build "$work/objects" --target rasterfeed_program
rm -rf "$work/installed"
cmake --install "$work/objects" --prefix "$work/installed" --component runtime
# The programs start each other, and the kernel cannot start Arm's. So a script that calls QEMU takes the place of each.
for program in "$work"/installed/{bin/rasterfeed,libexec/rasterfeed/rasterfeed-*}; do
  mv "$program" "$program.arm"
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nexec qemu-aarch64 "$0.arm" "$@"\n' >"$program"
  chmod +x "$program"
done
for case in standard large wide unflipped planning satellite; do
  RASTERFEED=$work/installed/bin/rasterfeed sh tests/golden.sh "$case" cpu
done
