#!/usr/bin/env bash
# Checks format, lint and types. Run scripts/test.sh first: this uses its build and its Python environment.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-dependencies.sh --tests clang-format clang-tidy git
git ls-files -z '*.h' '*.cpp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
.venv/bin/ruff format --check .
.venv/bin/ruff check .
.venv/bin/mypy
.venv/bin/python scripts/check_includes.py build

# Clang refuses two of GCC's flags. One vector target stands for all, since they share their source.
mkdir -p build/lint
sed -E 's/ [^ ]*-m(tune-ctrl|tls-dialect)=[^ ]*//g' build/compile_commands.json >build/lint/compile_commands.json
tidy=(clang-tidy -p build/lint --quiet --extra-arg=-DHWY_COMPILE_ONLY_STATIC --extra-arg=-w)

# The build's groups of sources, since most of clang-tidy's time goes to headers. Then every source that is in none:
# those that this build leaves out take a neighbour's flags, unless they need a library which is not installed.
groups=$(sed -n 's/^ *"file": "\(.*\/Unity\/.*\.cxx\)",\?$/\1/p' build/compile_commands.json)
grouped=$(xargs -r -d '\n' sed -n 's/^#include "\(.*\)"$/\1/p' <<<"$groups" | xargs -r -d '\n' realpath --relative-to=.)
sources=$(git ls-files '*.cpp' ':!examples' ':!tests/package/torch_trainer.cpp' | grep -vxFf <(echo "$grouped"))
if ! grep -q '/common/cuda/cuda.cpp\|rasterfeed_common_cuda.dir' build/compile_commands.json; then
  sources=$(xargs grep -LE '#include [<"](common/cuda/|consumer/assemble/cuda/|cuda_)' <<<"$sources")
fi
{
  if grep -q 'rasterfeed-train' build/compile_commands.json; then
    echo "--extra-arg=-include../scripts/lint-libtorch.h examples/train.cpp"
  fi
  tac <<<"$groups" | sed 's/.*/"&"/'
  sed "s|^|--extra-arg=-I$PWD |" <<<"$sources"
} | xargs -P "$(nproc)" -L 1 "${tidy[@]}" 2>&1 | { grep -v 'warnings\? generated' || true; }
