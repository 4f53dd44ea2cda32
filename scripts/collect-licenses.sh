#!/usr/bin/env bash
# Fills the folder $2 with the licences that a wheel owes if it is built with the conda environment $1.
# Those of nanobind are added by python/CMakeLists.txt, because pip installs it only during the build.
set -euo pipefail

tools=$(realpath "$1")
rm -rf "$2" && mkdir -p "$2/common" && cd "$2"

for package in blosc cli11 cppzmq cuda-cudart-static cuda-nvtx-dev fmt glew libboost-headers libglvnd libpng libsodium \
  lz4-c nlohmann_json snappy spdlog xxhash yaml-cpp-static zeromq zlib zstd; do
  unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$tools/conda-meta/$package"-[0-9]*.json)
  cp -r "$unpacked/info/licenses" "$package"
done
cp -r "$tools/share/licenses/libstdc++" .
# Its headers hold code of several authors, and its licence file names only one.
grep -rhE 'SPDX-FileCopyrightText' "$tools/include/nlohmann" | sort -u >nlohmann_json/AUTHORS

install -D /usr/share/doc/libhwy-dev/copyright highway/copyright
install -D /usr/share/doc/libprotozero-dev/copyright protozero/copyright
# NOTICE says what we owe to NumPy and OpenCV. For Blosc and Zstandard, only Debian lists the code that they embed.
for pair in numpy:python3-numpy opencv:libopencv-imgproc406 blosc:libblosc1 zstd:libzstd1; do
  folder=${pair%:*} package=${pair#*:}
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package"
  mkdir -p "$folder"
  dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO "./usr/share/doc/$package/copyright" >"$folder/copyright"
  rm "$package"_*.deb
done
# Other licences refer to these. ZeroMQ's LGPL 3, for one, is only a list of additions to the GPL 3.
cp /usr/share/common-licenses/{Apache-2.0,BSD,GPL-3,LGPL-2.1,LGPL-3} common
