#!/usr/bin/env bash
# Cross-builds for 64-bit Windows, and runs the tests and the tools under Wine.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/checks/windows.sh [MODEL.onnx...]

Builds the dependencies and mxflow into build-windows/, with Clang and MinGW-w64, and installs it in
build-windows/mxflow/. Under Wine it runs the tests of the format, the compiler and the runtime. Then a generated
MobileNet, and each model given, is compiled on both systems. Each DFP must give Linux's outputs on the other system.
Run tools/test.sh first.

Example:
  tools/checks/windows.sh model.onnx
END

native=$build/bin
install_packages "${build_packages[@]}" clang-19 lld-19 g++-mingw-w64-x86-64-posix libz-mingw-w64-dev libonnx-testdata \
  wine wine64
use_preset windows
"$root/third_party/from_source/fetch.sh"
CMAKE_GENERATOR=Ninja "$root/third_party/from_source/build.sh" "$build/prefix" \
  --toolchain "$root/cmake/x86_64-w64-mingw32.cmake"

# Wine takes the names of files in the locale's encoding.
export WINEPREFIX=$build/wine WINEDEBUG=-all WINEPATH=$build/bin LC_ALL=C.UTF-8
# With its debugger, a program that has crashed may end with status 0.
export WINEDLLOVERRIDES=winedbg.exe=d
system_libraries=(/usr/x86_64-w64-mingw32/lib/{libwinpthread-1,zlib1}.dll
  /usr/lib/gcc/x86_64-w64-mingw32/*-posix/lib{stdc++-6,gcc_s_seh-1}.dll)
mkdir -p "$build/bin"
cp -u "${system_libraries[@]}" "$build/bin"
wine winecfg -v win10 &>/dev/null

configure -DMXFLOW_WERROR=ON
build_targets all
# Wine's OpenCL is the host's, and no evidence about Windows.
MXFLOW_TEST_NO_OPENCL=1 GTEST_FILTER='-*opencl*:OpenCl*' \
  run_tests dfp_format ir importer passes mapper precision reference engine devices mxa api compatibility

installed=$build/mxflow
rm -rf "$installed"
cmake --install "$build" --prefix "$installed" --strip >/dev/null
cp "${system_libraries[@]}" "$installed/bin"
unset WINEPATH

# The runtime's DLL offers its whole C interface, and nothing but the public interface.
exports=$(x86_64-w64-mingw32-objdump -p "$installed/bin/libmxflow_runtime.dll" |
  sed -n '/^\[Ordinal\/Name Pointer\]/,/^$/s/^\t\[.*\] //p')
listed=$root/tests/compatibility/runtime_symbols.txt
diff <(grep '^mxflow_' "$listed" | sort) <(grep '^mxflow_' <<<"$exports" | sort) || die "the DLL has another C interface"
if c++filt <<<"$exports" | grep -vE '^(mxflow_|([a-z ]+ for )?mxflow::)' ||
  c++filt <<<"$exports" | grep -E '^mxflow::(dfp|runtime|platform)::'; then
  die "the DLL exports more than its interface"
fi

# Its name fits into no code page but UTF-8.
work=$build/größe-模型
rm -rf "$work"
mkdir "$work"
"$native/make-mobilenet" "$work/mobilenet.onnx" >/dev/null
for model in "$work/mobilenet.onnx" "$@"; do
  say "checking $model"
  "$native/mxcc" "$model" -o "$work/linux.dfp" &>/dev/null
  wine "$installed/bin/mxcc.exe" "$model" -o "$work/windows.dfp" >/dev/null
  wine "$installed/bin/mxinspect.exe" "$work/windows.dfp" --html "$work/page.html" >/dev/null
  for device in cpu sim; do
    once=(--device "$device" --frames 1 --warmup 0)
    rm -rf "$work"/{linux,windows}
    "$native/mxrun" "$work/linux.dfp" "${once[@]}" --output-dir "$work/linux" >/dev/null
    wine "$installed/bin/mxrun.exe" "$work/linux.dfp" "${once[@]}" --expect "$work/linux" --output-dir "$work/windows" >/dev/null
    "$native/mxrun" "$work/windows.dfp" "${once[@]}" --expect "$work/windows" >/dev/null
  done
done
say "all passed"
