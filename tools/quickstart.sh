#!/usr/bin/env bash
# From a bare system to a measured model, in one command.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/quickstart.sh [MODEL.onnx]

Installs the system packages that are missing, builds the tools into build/bin, compiles the model into
build/quickstart and runs 1,000 frames. With no model it generates MobileNet v1 with seeded weights, offline.

Examples:
  tools/quickstart.sh
  tools/quickstart.sh ~/models/resnet50.onnx
END
case ${1-} in
  -*) usage_error "there is no option $1" ;;
esac
(($# <= 1)) || usage_error "give at most one model"
(($# == 0)) || [[ -f $1 ]] || die "there is no file '$1'"

model=${1-}
targets=(mxcc mxrun mxinspect)
[[ -n $model ]] || targets+=(make-mobilenet)

install_packages "${build_packages[@]}"
say "building in $build"
configure -DMXFLOW_BUILD_TESTS=OFF
build_targets "${targets[@]}"

mkdir -p "$build/quickstart"
if [[ -z $model ]]; then
  model=$build/quickstart/mobilenet_v1.onnx
  say "no model was given, so generating MobileNet v1 with seeded, untrained weights"
  "$build/bin/make-mobilenet" "$model"
fi
name=${model##*/}
program=$build/quickstart/${name%.*}.dfp

# Shows a command as it can be typed again, and runs it.
show_and_run() {
  printf '\n$%s\n' "$(printf ' %q' "${@#"$PWD"/}")" >&2
  "$@"
}
show_and_run "$build/bin/mxcc" "$model" -o "$program"
show_and_run "$build/bin/mxrun" "$program" --frames 1000
