#!/usr/bin/env bash
# Keeps the operating system behind dfp-format/platform/: nothing else includes its headers or names its files.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."

# The headers of the dependencies, of the compiler and of C. C++'s own have no ending.
portable='(CL|CLI|fmt|flatbuffers|google|hwy|llvm|minizip|mxflow|nanobind|nlohmann|onnx|re2|sanitizer)/.*|onnxruntime_.*|stb_.*'
portable+='|(utf8proc|xxhash|cpuid|immintrin|arm_neon|stddef|stdint)\.h|[a-z_]+'

# Reads lines of `FILE:TEXT`, and prints those that reach the system.
check() {
  grep -vE '^dfp-format/platform/(linux|windows)/' |
    grep -E -e ':\s*#\s*include (<|"dfp-format/platform/(linux|windows)/)' -e '"/(proc|sys|dev)/' \
      -e ':\s*#\s*(el)?if.*(__linux__|__GLIBC__|_WIN32|__MINGW)' |
    grep -vE ":\s*#\s*include <($portable)>" || true
}

for wrong in 'runtime/a.cpp:#include <unistd.h>' 'tools/a.cpp:#  include <sys/mman.h>' 'compiler/a.h:#include <windows.h>' \
  'dfp-format/platform/a.h:#include <dlfcn.h>' 'runtime/a.cpp:#include "dfp-format/platform/linux/cgroups.h"' \
  'tools/a.cpp:  std::ifstream file("/proc/self/status");' 'runtime/a.cpp:#ifdef _WIN32'; do
  [[ -n $(check <<<"$wrong") ]] || {
    echo "the check lets '$wrong' pass"
    exit 1
  }
done

findings=$(grep -rE --include='*.h' --include='*.cpp' '#|"/' dfp-format runtime compiler tools bindings | check)
[[ -z $findings ]] || {
  echo "These belong in dfp-format/platform/, or name a portable header that ${0##*/} does not list:"
  echo "$findings"
  exit 1
}
