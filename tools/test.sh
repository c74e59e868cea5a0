#!/usr/bin/env bash
# From a bare system to a full run of the tests, in one command.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/test.sh [--werror] [--cuda] [CTEST_ARGUMENT...]

Installs the system and Python packages that are missing, builds everything into build/ and runs every test.
--werror turns compiler warnings into errors. --cuda also tests the cuda device, without a GPU: for that it installs
NVIDIA's headers and libraries, about 1 GB, from PyPI.

Examples:
  tools/test.sh
  tools/test.sh -R tools    runs the tests whose names hold "tools"
END
werror=OFF
with_cuda=false cuda_toolkit=
while [[ ${1-} == --werror || ${1-} == --cuda ]]; do
  if [[ $1 == --werror ]]; then werror=ON; else with_cuda=true; fi
  shift
done

install_packages "${build_packages[@]}" "${test_packages[@]}"
mapfile -t requirements < <(grep -v '^#' "$root/tests/bindings/python/requirements.txt")
install_python_packages test "${requirements[@]}"
if $with_cuda; then install_cuda_toolkit; fi
say "building in $build"
configure -DMXFLOW_BUILD_TESTS=ON -DMXFLOW_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python" -DMXFLOW_WERROR=$werror \
  -DMXFLOW_CUDA_TOOLKIT="$cuda_toolkit"
build_targets all
ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 900 --parallel "$(job_count)" "$@" ||
  die "a test failed"
