#!/usr/bin/env bash
# Builds the manylinux_2_28 wheels for this machine's processor, into the folder $1 (default: dist).
# Other arguments go to `pip wheel`. It runs on Debian 12 with micromamba, and fetches its tools from conda-forge.
#   PYTHONS      the versions to build for (default: 3.9 3.10 3.11 3.12). The wheel for 3.12 serves later versions too.
#   WHEEL_BUILD  the folder that keeps the tools and the objects between runs (default: build-wheel).
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=$(realpath -m "${1:-$root/dist}")
work=$(realpath -m "${WHEEL_BUILD:-$root/build-wheel}")
tools=$work/tools
machine=$(uname -m)
platform=linux-${machine/x86_64/64}

fail() { echo "$1" >&2 && exit 1; }
command -v micromamba >/dev/null || fail "micromamba is missing; see https://mamba.readthedocs.io for how to install it"
[[ -d /usr/include/protozero && -d /usr/include/hwy ]] ||
  fail "protozero or Highway is missing; run: sudo apt-get install libprotozero-dev libhwy-dev"

packages=(
  "gxx_impl_$platform=13" "sysroot_$platform=2.28" cmake ninja pkg-config
  # 12.8 is the first with machine code for Blackwell, and its programs run on every driver for CUDA 12.
  cuda-version=12.8 cuda-nvcc-impl cuda-cudart-static cuda-nvtx-dev
  libboost-devel=1.85 nlohmann_json=3.11 cli11=2.4 cppzmq=4.9 fmt=10 spdlog=1.12 yaml-cpp-static=0.8
  blosc=1.21 libpng=1.6 xxhash=0.8 zlib=1 zstd=1.5 glew=2 libgl-devel libegl-devel libopengl-devel
  zeromq=4.3.4 # Later builds need a newer libstdc++ than RHEL 8 has.
)

# Makes the environment $1 with the other arguments as its packages, unless it was made from the same list.
make_environment() {
  [[ -f $1/packages && $(<"$1/packages") == "${*:2}" ]] && return
  rm -rf "$1"
  micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
  echo "${*:2}" >"$1/packages"
}

make_environment "$tools" "${packages[@]}"
# Two libraries come from Debian: protozero, which is only headers, and Highway, whose builds on conda-forge need a
# newer libgcc than RHEL 8 has. They are copied, because the compiler must not see the system's glibc beside them.
system_libraries=/usr/lib/$machine-linux-gnu
cp -a /usr/include/{protozero,hwy} "$tools/include"
cp -a "$system_libraries"/libhwy.so* "$tools/lib"
sed "s|^prefix=.*|prefix=$tools|; s|/$machine-linux-gnu||" "$system_libraries/pkgconfig/libhwy.pc" \
  >"$tools/lib/pkgconfig/libhwy.pc"

"$root/scripts/collect-licenses.sh" "$tools" "$work/licenses"

export PATH=$tools/bin:$PATH
export CC=$tools/bin/$machine-conda-linux-gnu-gcc CXX=$tools/bin/$machine-conda-linux-gnu-g++
export CUDACXX=$tools/bin/nvcc CUDAHOSTCXX=$CXX
export CMAKE_PREFIX_PATH=$tools PKG_CONFIG_LIBDIR=$tools/lib/pkgconfig:$tools/share/pkgconfig
export LDFLAGS="-L$tools/lib -Wl,-rpath-link,$tools/lib"
unset CFLAGS CXXFLAGS CUDAFLAGS PKG_CONFIG_PATH

rm -rf "$work/plain"
for version in ${PYTHONS:-3.9 3.10 3.11 3.12}; do
  make_environment "$work/python$version" "python=$version" pip
  # All versions share one build folder, so only the Python module is compiled again. CMake must forget the last Python.
  rm -f "$work/objects/CMakeCache.txt"
  "$work/python$version/bin/python" -m pip wheel --no-deps --wheel-dir "$work/plain" \
    -C build-dir="$work/objects" -C cmake.define.RASTERFEED_PORTABLE=ON \
    -C cmake.define.RASTERFEED_LICENSES="$work/licenses" "${@:2}" "$root"
done

make_environment "$work/repair" python=3.12 auditwheel=6 patchelf=0.17
export PATH=$work/repair/bin:$PATH
LD_LIBRARY_PATH=$tools/lib auditwheel repair --plat "manylinux_2_28_$machine" --only-plat \
  --wheel-dir "$out" "$work"/plain/*.whl
