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

# mypy needs NumPy, ONNX and PyYAML for their types.
python_linters=(ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 onnx==1.22.0 types-PyYAML==6.0.12.20261223)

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
if ((${#sources[@]} > 0)); then tools/tidy.sh "${sources[@]}" || failed+=(clang-tidy); fi
((${#failed[@]} == 0)) || die "there are findings from ${failed[*]}"
say "no findings in ${#files[@]} file(s)"
