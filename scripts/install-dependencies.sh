#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing: for a build, and with --tests for the tests too.
set -euo pipefail

packages=(g++ cmake ninja-build pkg-config libzmq3-dev libspdlog-dev libfmt-dev libyaml-cpp-dev
  nlohmann-json3-dev libcli11-dev libblosc-dev zlib1g-dev libzstd-dev libxxhash-dev libprotozero-dev libhwy-dev
  libpng-dev libglew-dev libegl-dev libopengl-dev libegl-mesa0 libgl1-mesa-dri)
# Some releases lack these: older ones have cppzmq inside libzmq3-dev, and only the C++ example needs LibTorch.
optional=(cppzmq-dev libtorch-dev)
# Boost.PFR came with Boost 1.75. Debian 12's usual Boost is 1.74, and its 1.81 takes that one's place.
if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then packages+=(libboost1.81-dev); else packages+=(libboost-dev); fi
case "${1:-}" in
  "") ;;
  --tests) packages+=(libgtest-dev libopencv-imgproc-dev python3-dev python3-venv "${@:2}") ;;
  *) echo "usage: $0 [--tests [MORE_PACKAGES...]]" >&2 && exit 2 ;;
esac

if ! command -v apt-get >/dev/null; then
  echo "There is no apt-get here, so nothing is installed. The build needs: ${packages[*]} ${optional[*]}" >&2
  exit 0
fi

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }
is_offered() { [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) =~ Candidate:\ [0-9] ]]; }
find_missing() {
  missing=()
  for package in "${packages[@]}"; do is_installed "$package" || missing+=("$package"); done
  for package in "${optional[@]}"; do is_installed "$package" || ! is_offered "$package" || missing+=("$package"); done
}

find_missing
((${#missing[@]} > 0)) || exit 0
as_root=()
if ((EUID != 0)); then
  command -v sudo >/dev/null || { echo "Ask an administrator to run: apt-get install ${missing[*]}" >&2 && exit 1; }
  as_root=(sudo)
fi
"${as_root[@]}" apt-get update -qq
find_missing
echo "Installing ${missing[*]}"
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
