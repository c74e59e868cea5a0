#!/usr/bin/env bash
# Cross-builds for aarch64, and runs the tests of the kernels and devices under qemu-user.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/checks/arm.sh [MODEL.onnx...]

Builds into build-arm/, against Debian's arm64 libraries, which it unpacks there and does not install. It runs the
tests of the kernels, the devices and the released DFPs. Each model given is then compiled by build/bin/mxcc, and must
give the same outputs on both machines.

Example:
  tools/checks/arm.sh model.onnx
END

native=$build/bin
install_packages "${build_packages[@]}" "${test_packages[@]}" g++-aarch64-linux-gnu qemu-user
use_preset arm
sysroot=$build/sysroot

if [[ ! -e $sysroot/complete ]]; then
  say "unpacking arm64 libraries into $sysroot"
  state=$build/apt
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$sysroot"
  touch "$state/status"
  apt=(apt-get -q -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state"
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o Debug::NoLocking=1)
  "${apt[@]}" update >&2
  "${apt[@]}" install --download-only --yes --no-install-recommends libstdc++-12-dev libfmt-dev libxxhash-dev libhwy-dev \
    libprotobuf-dev libonnx-dev llvm-dev libcli11-dev nlohmann-json3-dev libstb-dev libminizip-dev libflatbuffers-dev \
    opencl-c-headers libre2-dev libutf8proc-dev libgtest-dev libbenchmark-dev libclblast-dev >&2
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$sysroot"; done
  # An absolute link would lead to this machine's own library.
  find "$sysroot" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln -sfn "$sysroot$(readlink "$link")" "$link"
  done
  rm -r "$state"
  touch "$sysroot/complete"
fi

tests=(reference engine devices compatibility)
configure -DCMAKE_SYSROOT="$sysroot" -DLLVM_CONFIG="$sysroot/usr/bin/llvm-config" -DMXFLOW_WERROR=ON
build_targets mxrun "${tests[@]/%/_test}"
GTEST_FILTER='-*opencl*:OpenCl*' run_tests "${tests[@]}"

for model in "$@"; do
  "$native/mxcc" "$model" --target cpu -o "$build/model.dfp" >/dev/null
  once=("$build/model.dfp" --device cpu --frames 1 --warmup 0)
  rm -rf "$build/outputs"
  "$native/mxrun" "${once[@]}" --output-dir "$build/outputs" >/dev/null
  qemu-aarch64 -L "$sysroot" "$build/bin/mxrun" "${once[@]}" --expect "$build/outputs"
done
