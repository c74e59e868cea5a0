#!/usr/bin/env bash
# Checks that the runtime stands apart from the compiler: no protobuf, ONNX or LLVM among its libraries or its symbols.
# And that none of them looks for libraries in the current folder.
# Usage: linkage_test.sh MXCC RUNTIME_BINARY...
set -euo pipefail

libraries='libprotobuf|libonnx|libLLVM'
symbols='google::protobuf::|onnx::|llvm::'
# ldd also lists what the needed libraries need in turn.
libraries_of() { ldd "$1" | awk '{print $1}'; }
symbols_of() { nm --demangle "$1" && nm --demangle --dynamic "$1"; }

for binary in "$@"; do
  path=$(readelf --dynamic "$binary" | sed -n 's/.*(R\(UN\)\?PATH).*\[\(.*\)\]$/\2/p')
  if tr : '\n' <<<"$path" | grep -qvE '^(/|[$]ORIGIN)'; then
    echo "$binary has a relative or empty entry in its library path, '$path'"
    exit 1
  fi
done

# The compiler has all of them, which shows that the search works.
found=$(libraries_of "$1" && symbols_of "$1")
for pattern in "$libraries" google::protobuf:: onnx:: llvm::; do
  grep -qE "$pattern" <<<"$found" || {
    echo "the search does not find $pattern even in $1"
    exit 1
  }
done
shift

for binary in "$@"; do
  found=$(libraries_of "$binary" && symbols_of "$binary")
  if grep -E -m 10 "$libraries|$symbols" <<<"$found"; then
    echo "$binary links the compiler's dependencies"
    exit 1
  fi
done
