#!/usr/bin/env bash
# From a bare system to a full run of the tests, in one command.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/test.sh [--werror] [CTEST_ARGUMENT...]

Installs the system and Python packages that are missing, builds everything into build/ and runs every test.
--werror turns compiler warnings into errors.

Examples:
  tools/test.sh
  tools/test.sh -R tools    runs the tests whose names hold "tools"
END
werror=OFF
if [[ ${1-} == --werror ]]; then
  werror=ON
  shift
fi

install_packages "${build_packages[@]}" "${test_packages[@]}"
mapfile -t requirements < <(grep -v '^#' "$root/tests/bindings/python/requirements.txt")
install_python_packages test "${requirements[@]}"
say "building in $build"
configure -DMXFLOW_BUILD_TESTS=ON -DMXFLOW_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python" -DMXFLOW_WERROR=$werror
build_targets all
ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 900 --parallel "$(job_count)" "$@" ||
  die "a test failed"
