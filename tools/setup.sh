# shellcheck shell=bash
# Sourced by the other scripts: the system packages that mxflow needs, and how to install them and build.

# The script's own name stands in front of what it says.
say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
die() {
  say "error: $*"
  exit 1
}
usage_error() {
  say "error: $* (see '${0##*/} --help')"
  exit 2
}

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

# Debian's and Ubuntu's names. third_party/README.md says what each is for.
# shellcheck disable=SC2034 # The scripts that source this file use them.
{
  build_packages=(
    g++ cmake ninja-build pkgconf ccache patchelf
    libfmt-dev libflatbuffers-dev flatbuffers-compiler libxxhash-dev libhwy-dev opencl-c-headers
    libre2-dev libutf8proc-dev
    libprotobuf-dev libonnx-dev llvm-dev
    libcli11-dev nlohmann-json3-dev libstb-dev libminizip-dev
  )
  test_packages=(
    libgtest-dev libbenchmark-dev libonnx-testdata chromium python3-venv python3-dev git
    pocl-opencl-icd oclgrind libclblast-dev libjemalloc2 libleptonica-dev fontconfig fonts-dejavu-core
  )
  clang_packages=(clang-19 libclang-rt-19-dev llvm-19)
  lint_packages=(clang-19 clang-format-19 clang-tidy-19 clang-tools-19 shellcheck jq python3-venv)
}

print_version() {
  sed -n "s/^project(mxflow VERSION \([0-9.]*\).*/mxflow \1/p" "$root/CMakeLists.txt"
}

# Ends the script if its first argument, which is given, asks for the version, or for the help on standard input.
answer_help() {
  case $1 in
    -h | --help) cat ;;
    --version) print_version ;;
    *) return 0 ;;
  esac
  exit
}

# Installs those of the given packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "there is no apt here, so these packages, under their Debian names, must be installed already: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query --show --showformat=' ${db:Status-Status} ' "$package" 2>/dev/null) != *" installed "* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then return; fi
  say "installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  # One broken source makes the update fail, though the others may have all that is needed.
  "${apt[@]}" update >&2 || say "apt-get update failed; trying with the package lists at hand"
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2 || die "cannot install ${missing[*]}"
}

# Sets `venv` to a virtual environment with the given requirements, under a name that starts with the first argument. It
# is kept in the user's cache, or else in the build folder, and made again when they or Python change.
install_python_packages() {
  local name=$1 wanted folder=${XDG_CACHE_HOME:-${HOME:-$build}/.cache}/mxflow
  shift
  wanted="$(python3 --version) $*" || die "there is no python3"
  mkdir -p "$folder" 2>/dev/null && [[ -w $folder ]] || folder=$build
  mkdir -p "$folder"
  venv=$folder/$name-$(sha256sum <<<"$wanted" | cut -c 1-12)
  (
    flock 9
    if [[ -e $venv/complete ]] && "$venv/bin/python" -c ''; then exit; fi
    say "installing $* into $venv"
    python3 -m venv --clear "$venv" &&
      "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@" >&2 &&
      touch "$venv/complete"
  ) 9>"$venv.lock" || die "cannot install $*"
}

# Sets `cuda_toolkit` to a folder with the headers and libraries of CUDA and cuDNN, in include/ and lib/, from NVIDIA's
# Python packages.
install_cuda_toolkit() {
  local venv package part
  install_python_packages cuda nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85 \
    nvidia-cuda-nvrtc==13.0.88 nvidia-cublas==13.1.0.3 nvidia-cudnn-cu13==9.19.0.56
  cuda_toolkit=$venv/toolkit
  for part in include lib; do
    mkdir -p "$cuda_toolkit/$part"
    for package in "$venv"/lib/python3*/site-packages/nvidia/{cu13,cudnn}; do
      ln -sf "$package/$part"/* "$cuda_toolkit/$part"
    done
  done
}

# Sets `onnxruntime_headers` to the folder of ONNX Runtime's C interface, from conda-forge. Sets `old_onnxruntimes` to a
# CMake list of folders with the Python packages of the two oldest releases that the provider treats differently.
install_onnxruntime() {
  local venv release package=onnxruntime-cpp=1.24.2
  old_onnxruntimes=
  for release in 1.23.0 1.23.2; do
    install_python_packages onnxruntime --no-deps "onnxruntime==$release"
    old_onnxruntimes+=${old_onnxruntimes:+;}$(echo "$venv"/lib/python3*/site-packages)
  done
  local prefix=${venv%/*}/${package/=/-}
  # shellcheck disable=SC2034 # The caller uses it.
  onnxruntime_headers=$prefix/include/onnxruntime/core/session
  (
    flock 9
    if [[ -e $prefix/complete ]]; then exit; fi
    command -v micromamba >/dev/null || die "there is no micromamba, which installs ONNX Runtime's headers"
    say "installing $package into $prefix"
    rm -rf -- "$prefix" &&
      micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge --no-deps \
        "$package=*cpu" >&2 && touch "$prefix/complete"
  ) 9>"$prefix.lock" || die "cannot install $package"
}

# How many compilers to run at once: one for each core, but only one for each GiB of memory, within the cgroup's limits.
job_count() {
  local jobs bytes=0 key value quota period file
  # nproc would obey these, which are meant for other programs.
  jobs=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  if [[ -r /sys/fs/cgroup/cpu.max ]] && read -r quota period </sys/fs/cgroup/cpu.max && [[ $quota != max ]]; then
    if ((quota < jobs * period)); then jobs=$(((quota + period - 1) / period)); fi
  fi
  if [[ -r /proc/meminfo ]]; then
    while read -r key value _; do
      if [[ $key == MemAvailable: ]]; then bytes=$((value * 1024)); fi
    done </proc/meminfo
  fi
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    if [[ -r $file ]] && read -r value <"$file" && [[ $value != max ]] && ((value < bytes)); then bytes=$value; fi
  done
  if ((bytes > 0 && bytes >> 30 < jobs)); then jobs=$((bytes >> 30)); fi
  echo $((jobs > 0 ? jobs : 1))
}

# Makes the next three functions work with another preset than `release`, in its own folder.
use_preset() {
  preset=$1
  build=$root/build-$1
}

# Configures the build folder, with any further CMake arguments.
configure() {
  cmake -S "$root" --preset "${preset:-release}" --log-level=WARNING "$@" >&2 || die "CMake could not configure the build"
}

# Builds the given targets.
build_targets() {
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" --target "$@" >&2 ||
    die "the build failed"
}

# Runs the test programs that the arguments name, each without its "_test".
run_tests() {
  local pattern
  pattern=$(printf '%s_test|' "$@")
  ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 3600 --parallel "$(job_count)" \
    -R "^(${pattern%|})\$" || die "a test failed"
}
