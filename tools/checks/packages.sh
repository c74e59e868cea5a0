#!/usr/bin/env bash
# Builds every kind of package from the last commit, and uses each away from the checkout. It is too slow for CI.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/checks/packages.sh [wheel] [git] [fetch] [deb]

Runs the named checks, or all. Run tools/test.sh first.
  wheel  builds a wheel, and runs the Keras example with it in a new virtual environment
  git    runs pip install git+file://... in another
  fetch  builds a project that takes the runtime alone with FetchContent
  deb    packs the build folder, and runs the unpacked tools
END
case ${1-} in
  -*) usage_error "there is no option $1" ;;
esac
(($# > 0)) || set -- wheel git fetch deb

install_packages "${build_packages[@]}" python3-venv python3-dev git dpkg-dev file
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$build/bin/make-mobilenet" model.onnx >/dev/null

# Compiles and runs the model with the tools in that folder.
run_tools() { "$1/mxcc" model.onnx && "$1/mxrun" model.dfp --device sim --frames 3 && "$1/mxinspect" model.dfp; }

check_wheel() {
  git clone --quiet "$root" source
  python3 -m venv wheel
  wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist ./source
  rm -rf source
  wheel/bin/pip install --quiet --no-compile "$(echo dist/*.whl)[keras,onnx]" onnxruntime
  if ldd wheel/lib/*/site-packages/mxflow/_native/{mx*,*.so} | grep '=>' | grep -vE '/_native/|lib(c|m|z|gcc_s|stdc\+\+)\.so'; then
    die "the wheel needs libraries that it does not hold"
  fi
  wheel/bin/python "$root/examples/keras_mobilenet.py"
  wheel/bin/mxrun mobilenet.dfp
  local modules
  for modules in "mxflow, onnx, onnxruntime, tensorflow" "tensorflow, onnxruntime, onnx, mxflow"; do
    wheel/bin/python -c "import $modules, numpy
feed = {'input': numpy.ones((1, 3, 224, 224), 'float32')}
ours, theirs = (engine.InferenceSession('model.onnx').run(None, feed)[0] for engine in (mxflow, onnxruntime))
numpy.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-7)"
  done
}

check_git() {
  python3 -m venv git
  git/bin/pip install --quiet "git+file://$root"
  run_tools git/bin
  git/bin/python -c "import mxflow; mxflow.Benchmark(mxflow.NeuralCompiler('model.onnx').run(), device='sim').run()"
  git/bin/mxbench compare model.onnx --rounds 1
}

check_fetch() {
  mkdir project
  cat >project/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(user CXX)
include(FetchContent)
set(MXFLOW_RUNTIME_ONLY ON)
FetchContent_Declare(mxflow GIT_REPOSITORY "file://$root" GIT_TAG $(git -C "$root" rev-parse HEAD))
FetchContent_MakeAvailable(mxflow)
add_executable(user "$root/examples/multi_stream.cpp")
target_link_libraries(user PRIVATE mxflow::runtime)
END
  cmake -S project -B project/build -G Ninja >/dev/null
  cmake --build project/build --parallel "$(job_count)" >/dev/null
  "$build/bin/mxcc" model.onnx --input-shape 1,3,224,224 >/dev/null
  project/build/user model.dfp
}

check_deb() {
  cpack --config "$build/CPackConfig.cmake" -B deb
  dpkg-deb --extract deb/*.deb unpacked
  run_tools unpacked/usr/bin
}

for check in "$@"; do
  declare -F "check_$check" >/dev/null || usage_error "there is no check '$check'"
  say "checking $check"
  "check_$check"
done
say "all passed"
