#!/usr/bin/env bash
# Installs a build, moves the installation, and builds and runs the examples against it with CMake and with pkg-config.
# Usage: installation_test.sh BUILD_FOLDER
set -euo pipefail

build=$1
examples=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../examples" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export MXFLOW_CACHE=$work/cache
fail() {
  echo "$*"
  exit 1
}

cmake --install "$build" --prefix "$work/first" >/dev/null
mv first moved
libraries=$(dirname "$(find "$work/moved" -name libmxflow_runtime.so)")

if grep -rE '#include [<"](llvm|google|onnx|flatbuffers|hwy|fmt|dfp-format|runtime|compiler)/' moved/include; then
  fail "a public header includes a private one"
fi
for header in moved/include/mxflow/*.h; do
  [[ $header == */mxflow.h || $header == */export.h ]] && language=(-x c -std=c99) || language=(-x c++ -std=c++20)
  cc "${language[@]}" -Wall -Wextra -Werror -fsyntax-only -Imoved/include - <<<"#include <mxflow/${header##*/}>"
done
exports() { nm --dynamic --defined-only --demangle --just-symbols "$libraries/$1"; }
if { exports libmxflow_runtime.so && exports libmxflow_compiler.so; } |
  grep -vE '^(mxflow_[a-z_]+$|(typeinfo for |typeinfo name for |vtable for )?mxflow::([A-Z]|[a-z_]+[[(]))'; then
  fail "a library exports more than its interface"
fi
(($(exports libonnxifi-mxflow.so | wc -l) == 15)) || fail "the ONNXIFI library does not export 15 functions"
strip -o stripped.so "$libraries/libmxflow_runtime.so"
(($(stat -c %s stripped.so) <= 5000000)) || fail "the stripped runtime is larger than 5 MB"

cmake -S "$examples" -B examples -G Ninja -DCMAKE_PREFIX_PATH="$work/moved" >/dev/null
cmake --build examples >/dev/null
export PKG_CONFIG_PATH=$libraries/pkgconfig
read -ra flags < <(pkgconf --cflags --libs mxflow)
cc "$examples/classify.c" "${flags[@]}" -Wl,-rpath,"$libraries" -o classify_shared
read -ra flags < <(pkgconf --cflags --libs --static mxflow)
cc "$examples/classify.c" "${flags[@]/#-lmxflow_runtime/-l:libmxflow_runtime.a}" -o classify_static

"$build/bin/make-mobilenet" model.onnx >/dev/null
moved/bin/mxcc model.onnx --input-shape 1,3,224,224 >/dev/null
moved/bin/mxrun model.dfp --device sim --frames 1 >/dev/null
# Every byte is "?", which makes floats of about 0.75.
head -c $((224 * 224 * 3 * 4)) /dev/zero | tr '\0' '?' >input.raw
examples/classify model.onnx input.raw >best
grep -qE '^class [0-9]+: 0\.[0-9]+$' best || fail "classify printed $(cat best)"
for program in examples/classify_c ./classify_shared ./classify_static; do
  [[ $("$program" model.dfp input.raw) == "$(head -n 1 best)" ]] || fail "$program disagrees with classify"
done
[[ ! -e moved/include/memx ]] || fail "a header lies where MemryX's SDK has its own"
read -ra flags < <(pkgconf --cflags --libs mxflow-memryx)
c++ -std=c++17 -Wall -Wextra -Werror -x c++ - "${flags[@]}" -Wl,-rpath,"$libraries" -o memryx_program <<'END'
#include <memx/accl/MxAccl.h>
#include <memx/accl/MxAcclMT.h>
int main() { cout << MX::Runtime::MxAccl("model.dfp").get_model_info().in_featuremap_shapes[0].to_string(); }
END
[[ $(./memryx_program) == "[224, 224, 1, 3]" ]] || fail "MxAccl reports the shape $(./memryx_program)"
(($(examples/multi_stream model.dfp | grep -c ': 10 frames on cpu') == 4)) || fail "multi_stream lost frames"
