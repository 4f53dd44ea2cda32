#!/bin/sh
# usage: golden.sh CASE RENDERER
# Compares `$RASTERFEED export` with l5kit's results on real Lyft scenes, which this repository may not carry.
# $RASTERFEED_SHARED is the folder that has them, and $RASTERFEED_TEST_PYTHON a Python with NumPy and PyYAML.
check="${RASTERFEED_SHARED:-}/tools/check_export.py"
if [ -z "${RASTERFEED_SHARED:-}" ] || [ ! -f "$check" ]; then
  echo "skipped: RASTERFEED_SHARED does not name a folder with golden files"
  exit 77
fi
python="${RASTERFEED_TEST_PYTHON:-python3}"
if ! "$python" -c 'import numpy, yaml' 2>/dev/null; then
  echo "skipped: $python lacks NumPy or PyYAML; set RASTERFEED_TEST_PYTHON"
  exit 77
fi
RASTERFEED_CACHE=$(mktemp -d) || exit 1
export RASTERFEED_CACHE
trap 'rm -rf "$RASTERFEED_CACHE"' EXIT
"$python" -B "$check" "$@"
