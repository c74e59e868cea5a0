#!/usr/bin/env bash
# Fuzzes one of the parsers with libFuzzer, under AddressSanitizer and UndefinedBehaviorSanitizer.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/checks/fuzz.sh onnx|dfp|image|ir|npy [LIBFUZZER_ARGUMENT...]

Runs for 20 minutes, or until its first finding, which it leaves in build-fuzz/findings/. The first run takes its seeds
from the tests, so tools/test.sh must have built those. The corpus grows in build-fuzz/corpus/.

Examples:
  tools/checks/fuzz.sh onnx
  tools/checks/fuzz.sh dfp -max_total_time=60
END

target=${1-}
[[ $target =~ ^(onnx|dfp|image|ir|npy)$ ]] || usage_error "name a target"
shift
tests=$build/tests
install_packages "${build_packages[@]}" "${test_packages[@]}" "${clang_packages[@]}"
use_preset fuzz
configure -DMXFLOW_WERROR=ON
build_targets mxflow_fuzz

if [[ ! -d $build/corpus/$target ]]; then
  [[ -x $tests/fuzz_test ]] || die "the seeds come from the tests; run tools/test.sh first"
  for name in fuzz importer passes mapper engine mxa devices tools; do
    MXFLOW_SEED_DIR=$build/corpus "$tests/${name}_test" --gtest_filter='-*opencl*:OpenCl*:*/avx*' >/dev/null 2>&1 ||
      die "${name}_test failed"
  done
fi
mkdir -p "$build/findings"
MXFLOW_FUZZ_TARGET=$target UBSAN_OPTIONS=print_stacktrace=1 exec "$build/bin/mxflow_fuzz" "$build/corpus/$target" \
  -max_total_time=1200 -max_len=16384 -timeout=20 -artifact_prefix="$build/findings/$target-" "$@"
