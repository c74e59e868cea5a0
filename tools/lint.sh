#!/usr/bin/env bash
# Runs clang-format, clang-tidy, shellcheck, ruff and mypy, with every finding an error.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/lint.sh [FILE...]

Checks the given files, or the whole project, with clang-format, clang-tidy, shellcheck, ruff and mypy, and installs
those if they are missing. clang-tidy sees a header through the sources that include it, and needs the build folder that
tools/test.sh leaves. Its clean results, and the Python linters, are kept in ${XDG_CACHE_HOME:-~/.cache}/mxflow.

Examples:
  tools/lint.sh
  tools/lint.sh tools/inputs/npy.cpp tools/inputs/npy.h
END
case ${1-} in
  -*) usage_error "there is no option $1" ;;
esac

files=()
for file in "$@"; do
  [[ -f $file ]] || die "there is no file '$file'"
  files+=("$(realpath --relative-to="$root" -- "$file")")
done
cd "$root"
if (($# == 0)); then
  mapfile -d '' files < <(find . \( -path './build' -o -path './build-*' -o -name '.?*' \) -prune -o \
    -type f \( -name '*.cpp' -o -name '*.[ch]' -o -name '*.cl' -o -name '*.sh' -o -name '*.py' -o -name '*.pyi' \) -printf '%P\0' | sort -z)
  files+=(.ci/run)
fi
sources=() headers=() scripts=() modules=() typed=()
for file in "${files[@]}"; do
  case $file in
    *.cpp | *.c) sources+=("$file") ;;
    *.h | *.cl) headers+=("$file") ;;
    *.sh | .ci/run) scripts+=("$file") ;;
    tests/*.py) modules+=("$file") ;;
    *.py | *.pyi) modules+=("$file") typed+=("$file") ;;
    *) die "no check applies to '$file'" ;;
  esac
done

install_packages "${lint_packages[@]}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cache=${XDG_CACHE_HOME:-${HOME:-$work}/.cache}/mxflow/tidy

# mypy needs NumPy, ONNX and PyYAML for their types.
python_linters=(ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 onnx==1.22.0 types-PyYAML==6.0.12.20261223)

# The compiler has judged its own warnings, and Clang does not know all of GCC's.
run_clang_tidy() { clang-tidy-19 -p "$build" --quiet --extra-arg=-w "$1"; }

# A hash of all that clang-tidy's verdict on a source depends on, apart from where the checkout is: the tool, its
# settings, the compiler's flags, and every file that the source includes, as Clang resolves them.
tidy_key() {
  local database=$work/$BASHPID.json inputs text
  jq --arg file "$checkout/$1" 'map(select(.file == $file))' "$build/compile_commands.json" >"$database" || return
  inputs=$(clang-scan-deps-19 -compilation-database "$database" -format experimental-full |
    jq -r '[.. | ."file-deps"? // empty | .[]] | unique[]') || return
  [[ -n $inputs ]] || return
  text=$(
    cat "$work/version" &&
      clang-tidy-19 --dump-config "$1" -- | grep -v '^User:' &&
      jq -r '.[].command' "$database" | tr -d '"' && # CMake quotes a path only if it has spaces.
      xargs -d '\n' sha256sum <<<"$inputs" | LC_ALL=C sort
  ) || return
  sha256sum <<<"${text//"$checkout"/}" | cut -d ' ' -f 1
}

tidy() {
  local key findings
  key=$(tidy_key "$1") || key=
  if [[ -n $key && -e $cache/$key ]]; then
    touch "$cache/$key"
    return 0
  fi
  say "clang-tidy $1"
  if ! findings=$(run_clang_tidy "$1" 2>&1); then
    printf '%s\n' "$findings"
    return 1
  fi
  # A file that was edited meanwhile has not been checked as it now is.
  if [[ -n $key && $key == "$(tidy_key "$1")" ]]; then touch "$cache/$key"; fi
}

tidy_all() {
  [[ -f $build/compile_commands.json ]] || die "there is no build folder yet; run tools/test.sh first"
  checkout=$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$build/CMakeCache.txt")
  local source known
  known=$(jq -r '.[].file' "$build/compile_commands.json")
  for source in "$@"; do
    grep -qxF "$checkout/$source" <<<"$known" || die "the build folder does not know $source; run tools/test.sh first"
  done
  mkdir -p "$cache" || cache=$work
  find "$cache" -type f -mtime +60 -delete
  # clang-tidy's arguments count as part of the tool.
  { clang-tidy-19 --version | grep -v 'Host CPU' && declare -f run_clang_tidy; } >"$work/version"
  export build cache checkout work
  export -f say run_clang_tidy tidy tidy_key
  # shellcheck disable=SC2016 # The inner shell expands it.
  printf '%s\0' "$@" | xargs -0 -n 1 -P "$(job_count)" bash -o pipefail -c 'tidy "$1"' "${0##*/}"
}

failed=()
if ((${#sources[@]} + ${#headers[@]} > 0)); then
  clang-format-19 --dry-run --Werror "${sources[@]}" "${headers[@]}" || failed+=(clang-format)
fi
if ((${#scripts[@]} > 0)); then shellcheck --external-sources "${scripts[@]}" || failed+=(shellcheck); fi
if ((${#modules[@]} > 0)); then
  install_python_packages lint "${python_linters[@]}"
  "$venv/bin/python" -m ruff check --quiet --no-cache "${modules[@]}" || failed+=("ruff check")
  "$venv/bin/python" -m ruff format --quiet --no-cache --diff "${modules[@]}" || failed+=("ruff format")
fi
if ((${#typed[@]} > 0)); then
  "$venv/bin/python" -m mypy --no-error-summary --cache-dir "$venv/mypy" "${typed[@]}" || failed+=(mypy)
fi
if ((${#sources[@]} > 0)); then tidy_all "${sources[@]}" || failed+=(clang-tidy); fi
((${#failed[@]} == 0)) || die "there are findings from ${failed[*]}"
say "no findings in ${#files[@]} file(s)"
