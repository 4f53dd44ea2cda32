#!/usr/bin/env bash
# Installs the wheel for $PYTHON (default: python3) from the folder $1 (default: dist), and tries it.
# It needs no compiler, GPU or data, so it runs on the oldest system that the wheels are for.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
wheels=$(realpath "${1:-$root/dist}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH LD_LIBRARY_PATH
export RASTERFEED_CACHE=$scratch/cache

"${PYTHON:-python3}" -m venv environment
# RHEL 8's own pip is older than the manylinux_2_28 tag.
environment/bin/pip install --quiet --no-compile 'pip>=20.3'
environment/bin/pip download --quiet --no-index --no-deps --find-links "$wheels" --dest . rasterfeed
wheel=$(echo "$scratch"/rasterfeed-*.whl)
environment/bin/pip install --quiet --no-compile "$wheel"
timeout 60 environment/bin/rasterfeed demo

environment/bin/pip install --quiet --no-compile --only-binary :all: pytest pyarrow protobuf
RASTERFEED_INSTALL=$wheel environment/bin/pytest -p no:cacheprovider "$root"/tests/python/test_{install,golden}.py \
  -k 'the_wheel or generated_town'
