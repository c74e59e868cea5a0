#!/usr/bin/env bash
# Bundles the checks of the GPU devices, and runs that bundle on a machine that has a GPU and little else.
set -euo pipefail
here=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

# A bundle holds a copy of this script, of which only this part works there.
if [[ ${1-} == run ]]; then
  shift
  archive=$here/bundle.tar.gz
  [[ -f $archive ]] || archive=$here/../../dist/gpu/bundle.tar.gz
  fail() {
    echo "gpu.sh: error: $*" >&2
    exit 1
  }
  [[ -f $archive ]] || fail "there is no bundle; make one with 'tools/checks/gpu.sh bundle'"
  python=${PYTHON:-python3}
  "$python" -c 'import ml_dtypes, numpy, onnx, yaml' 2>/dev/null ||
    fail "$python needs NumPy, ml_dtypes, PyYAML and onnx; the variable PYTHON can name another"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  tar --extract --gzip --no-same-owner --file "$archive" --directory "$scratch"
  "$python" -u "$scratch/check/check_gpu.py" "$@"
  exit
fi

if [[ -f $here/bundle.tar.gz ]]; then exec "$BASH" "${BASH_SOURCE[0]}" run --help; fi
# shellcheck source=tools/setup.sh
source "$here/../setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/checks/gpu.sh bundle [--zoo DIR] [--python PYTHON | --build DIR] [-o DIR]
       tools/checks/gpu.sh run [OPTION...]

`bundle` builds into build-gpu/, and writes a folder with an archive and a copy of this script. Take it to the machine
with the GPU, and call `gpu.sh run` there. That tests each GPU against the reference, runs compute-sanitizer and prints
a table of speeds, within 10 minutes. `run --help` lists its options.

That machine needs no network. It needs glibc and libstdc++ as new as this one's, and a python3 (or $PYTHON) with
NumPy, ml_dtypes, PyYAML and onnx, and with PyTorch for the race.

  --zoo DIR        Models beside the built-in one (default: $MXFLOW_ZOO). DIR/models.json describes their inputs, as in
                   {"net": {"inputs": {"ids": {"type": "int64", "shape": [1, 128], "range": [0, 999]}}}}.
                   Each is DIR/net.onnx, or DIR/zoo/net.graph, of which `DIR/fill.py FOLDER net` makes FOLDER/net.onnx.
  --python PYTHON  One of the same version as that machine's (default: python3)
  --build DIR      Takes a build with the tests and the Python package as it is
  -o DIR           Where to write (default: dist/gpu)

Example:
  tools/checks/gpu.sh bundle --zoo models --python python3.12
  scp -r dist/gpu server: && ssh server gpu/gpu.sh run -o results
END

[[ ${1-} == bundle ]] || usage_error "the first argument must be 'bundle' or 'run'"
shift
zoo=${MXFLOW_ZOO-} python='' built='' target=$root/dist/gpu
while (($# > 0)); do
  case $1 in
    --zoo) zoo=${2-} ;;
    --python) python=${2-} ;;
    --build) built=${2-} ;;
    -o) target=${2-} ;;
    *) usage_error "there is no option $1" ;;
  esac
  [[ ${2-} ]] || usage_error "$1 needs a value"
  shift 2
done
[[ ! $python || ! $built ]] || usage_error "--build has its own Python, so it does not go with --python"
[[ ! $zoo || -f $zoo/models.json ]] || die "there is no file '$zoo/models.json'"

tests=(devices_test engine_test)
install_packages "${build_packages[@]}" "${test_packages[@]}"
if [[ $built ]]; then
  build=$built
else
  build=$root/build-gpu
  python3() { command "${python:-python3}" "$@"; }
  install_python_packages gpu "$(grep '^nanobind' "$root/tests/bindings/python/requirements.txt")"
  configure -B "$build" -DMXFLOW_BUILD_TESTS=ON -DMXFLOW_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python"
  build_targets mxflow_python "${tests[@]}"
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage"/{check,lib,models,opencl,tests}
cmake --install "$build" --component python --strip --prefix "$stage/python" >/dev/null
native=$stage/python/mxflow/_native
[[ -f $native/mxrun ]] || die "'$build' has no Python package; configure it with -DMXFLOW_BUILD_PYTHON=ON"
rm "$native/mxinspect"
cp "$here"/gpu/*.py "$stage/check"
git -C "$root" describe --always --dirty >"$stage/commit" || true

for test in "${tests[@]}"; do
  strip -o "$stage/tests/$test" "$build/tests/$test"
  # shellcheck disable=SC2016 # The loader expands it.
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$stage/tests/$test"
  ldd "$build/tests/$test" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $3 }' |
    xargs cp --dereference --target-directory "$stage/lib"
done
if [[ -f $native/libmxflow_cuda.so ]]; then ln -s ../python/mxflow/_native/libmxflow_cuda.so "$stage/lib"; fi
# NVIDIA's containers have its OpenCL driver, but often no loader.
cp --dereference "$(c++ -print-file-name=libOpenCL.so.1)" "$stage/opencl"

if [[ $zoo ]]; then
  for file in "$zoo"/{models.json,fill.py,zoo,*.onnx}; do
    if [[ -e $file ]]; then cp --recursive --dereference --no-preserve=mode "$file" "$stage/models"; fi
  done
fi

tar --create --gzip --file "$stage.tar.gz" --directory "$stage" .
mkdir -p "$target"
mv "$stage.tar.gz" "$target/bundle.tar.gz"
install "$here/gpu.sh" "$target"
size=$(($(stat --format %s "$target/bundle.tar.gz") >> 20))
((size < 64)) || die "the bundle has $size MiB, and should have under 64; give the zoo's models without their weights"
say "wrote $target, of $size MiB, for $(basename "$native"/core.*.so | cut -d . -f 2)"
