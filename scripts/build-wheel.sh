#!/usr/bin/env bash
# Builds a wheel that carries its own libraries, into the folder $1 (default: dist). Other arguments go to `pip wheel`.
# $PYTHON (default: python3) needs: pip install auditwheel patchelf
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/dist}
python=${PYTHON:-python3}
# Debian's patchelf is too old for auditwheel, so pip's goes first.
PATH=$("$python" -c "import sysconfig; print(sysconfig.get_path('scripts'))"):$PATH
if ! "$python" -c "import auditwheel" 2>/dev/null || ! command -v patchelf >/dev/null; then
  echo "auditwheel or patchelf is missing; run: $python -m pip install auditwheel patchelf" >&2
  exit 1
fi
plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT

"$python" -m pip wheel --no-deps --wheel-dir "$plain" "${@:2}" "$root"

# These belong to the machine's driver: a second copy of glvnd crashes.
excluded=()
for library in libGL libEGL libOpenGL libGLX libGLdispatch libcuda; do
  excluded+=(--exclude "$library.so*")
done
"$python" -m auditwheel repair "${excluded[@]}" --wheel-dir "$out" "$plain"/*.whl
