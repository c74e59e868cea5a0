#!/usr/bin/env bash
# Runs the tests under Clang's sanitizers.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/checks/sanitize.sh [asan | tsan]...

asan runs the core tests, with the fuzzers' findings, under AddressSanitizer and UndefinedBehaviorSanitizer in
build-asan/. tsan runs the threaded ones under ThreadSanitizer in build-tsan/. Without arguments it does both.

Example:
  tools/checks/sanitize.sh asan
END

# The OpenCL driver is not instrumented, and Oclgrind checks those kernels.
export GTEST_FILTER='-*opencl*:OpenCl*'
export UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=allocator_may_return_null=1
# The tests of a state run on every device.
export LSAN_OPTIONS="suppressions='$root/tools/checks/foreign_leaks.supp'"

if (($# == 0)); then set -- asan tsan; fi
install_packages "${build_packages[@]}" "${test_packages[@]}" "${clang_packages[@]}"
for kind in "$@"; do
  case $kind in
    asan) tests=(dfp_format ir importer passes mapper precision reference engine devices mxa api fuzz robustness compatibility) ;;
    tsan) tests=(engine mxa api) ;;
    *) usage_error "'$kind' is not asan or tsan" ;;
  esac
  use_preset "$kind"
  configure -DMXFLOW_WERROR=ON
  build_targets "${tests[@]/%/_test}"
  run_tests "${tests[@]}"
done
