#!/usr/bin/env bash
# Checks format, lint and types. Run scripts/test.sh first: this uses its build and its Python environment.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-dependencies.sh --tests clang-format clang-tidy git
git ls-files -z '*.h' '*.cpp' '*.cu' | xargs -0 clang-format --dry-run --Werror
.venv/bin/ruff format --check .
.venv/bin/ruff check .
.venv/bin/mypy

# Clang refuses one of GCC's tuning flags. One vector target stands for all, since they share their source.
mkdir -p build/lint
sed 's/ -mtune-ctrl=[^ ]*//' build/compile_commands.json >build/lint/compile_commands.json
tidy=(clang-tidy -p build/lint --quiet --extra-arg=-DHWY_COMPILE_ONLY_STATIC --extra-arg=-w)

# The largest first, so that the cores finish together. Sources that this build leaves out take a neighbour's flags,
# except those that need a library which is not installed.
sources=$(git ls-files '*.cpp' ':!examples' | xargs ls -S)
if ! grep -q 'common/cuda/cuda.cpp' build/compile_commands.json; then
  sources=$(xargs grep -LE '#include [<"](common/cuda/|consumer/cuda/|cuda_)' <<<"$sources")
fi
if grep -q 'examples/train.cpp' build/compile_commands.json; then
  sources="--extra-arg=-include../scripts/lint-libtorch.h examples/train.cpp"$'\n'$sources
fi
xargs -P "$(nproc)" -L 1 "${tidy[@]}" <<<"$sources" 2>&1 | { grep -v 'warnings\? generated' || true; }
