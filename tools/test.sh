#!/usr/bin/env bash
# From a bare system to a full run of the tests, in one command.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/test.sh [--werror] [--cuda] [--provider] [CTEST_ARGUMENT...]

Installs the system and Python packages that are missing, builds everything into build/ and runs every test.
--werror turns compiler warnings into errors. --cuda also tests the cuda device, without a GPU: for that it installs
NVIDIA's headers and libraries, about 1 GB, from PyPI. --provider also builds and tests the execution provider for ONNX
Runtime: for that it installs headers from conda-forge, with micromamba, and two old releases from PyPI.

Examples:
  tools/test.sh
  tools/test.sh -R tools    runs the tests whose names hold "tools"
END
werror=OFF
with_cuda=false cuda_toolkit=
with_provider=false onnxruntime_headers='' old_onnxruntimes=
while true; do
  case ${1-} in
    --werror) werror=ON ;;
    --cuda) with_cuda=true ;;
    --provider) with_provider=true ;;
    *) break ;;
  esac
  shift
done

install_packages "${build_packages[@]}" "${test_packages[@]}"
mapfile -t requirements < <(grep -v '^#' "$root/tests/bindings/python/requirements.txt")
install_python_packages test "${requirements[@]}"
if $with_cuda; then install_cuda_toolkit; fi
if $with_provider; then install_onnxruntime; fi
say "building in $build"
configure -DMXFLOW_BUILD_TESTS=ON -DMXFLOW_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python" -DMXFLOW_WERROR=$werror \
  -DMXFLOW_CUDA_TOOLKIT="$cuda_toolkit" -DONNXRUNTIME_INCLUDE_DIR="$onnxruntime_headers" \
  -DMXFLOW_OLD_ONNXRUNTIMES="$old_onnxruntimes"
build_targets all
ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 900 --parallel "$(job_count)" "$@" ||
  die "a test failed"
