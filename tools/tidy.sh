#!/usr/bin/env bash
# The part of lint.sh that runs clang-tidy. It takes sources by their paths from the project's root.
#
# Most of clang-tidy's time goes to headers, so it sees the same batches as the compiler. A batch is checked again only
# if something that it includes has changed.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
cd "$root"

database=$build/compile_commands.json
[[ -f $database ]] || die "there is no build folder yet; run tools/test.sh first"
checkout=$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$build/CMakeCache.txt")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cache=${XDG_CACHE_HOME:-${HOME:-$work}/.cache}/mxflow/tidy
mkdir -p "$cache" || cache=$work
find "$cache" -type f -mtime +60 -delete

# Nothing for a unit that is no batch.
members_of() { if [[ $1 == */Unity/* ]]; then sed -n 's/^#include "\(.*\)"$/\1/p' "$1"; fi; }

# The compiler has judged its own warnings, and Clang does not know all of GCC's.
check_unit() {
  local status=0 member flags precompiled left_for_members=
  # This check looks only at the file that it is started on, so a batch's members get it one by one.
  if [[ $1 == */Unity/* ]]; then left_for_members=-misc-unused-using-decls; fi
  clang-tidy-19 -p "$build" --config-file="$root/.clang-tidy" --checks="$left_for_members" --quiet --extra-arg=-w "$1" ||
    status=1
  eval "flags=($(jq -r --arg file "$1" 'first(.[] | select(.file == $file)).command' "$database" |
    sed -E 's/^[^ ]+ //; s/ -o .*//') -w -O0 -fPIC)"
  # Each file must also compile by itself.
  while read -r member; do
    if grep -qE '^\s*using [A-Za-z_:]+::\w+(,.*|;)' "$member"; then
      clang-tidy-19 --checks='-*,misc-unused-using-decls' --quiet "$member" -- "${flags[@]}" || status=1
    else
      precompiled=()
      if [[ $(clang++-19 -MM "${flags[@]}" "$member") == *"$usual"* ]]; then precompiled=(-include-pch "$work/usual.pch"); fi
      clang++-19 -fsyntax-only "${precompiled[@]}" "${flags[@]}" "$member" || status=1
    fi
  done < <(members_of "$1")
  return $status
}

# A hash of all that the verdict on a unit depends on, apart from where the checkout is: the tool, its settings, the
# compiler's flags, and every file that the unit includes, as Clang resolves them.
key_of() {
  local entry=$work/$BASHPID.json inputs text
  jq --arg file "$1" 'map(select(.file == $file))' "$database" >"$entry" || return
  inputs=$(clang-scan-deps-19 -compilation-database "$entry" -format experimental-full |
    jq -r '[.. | ."file-deps"? // empty | .[]] | unique[] | select(contains("/Unity/") | not)') || return
  [[ -n $inputs ]] || return
  text=$(
    cat "$work/version" .clang-tidy &&
      jq -r '.[].command' "$entry" | tr -d '"' && # CMake quotes a path only if it has spaces.
      xargs -d '\n' sha256sum <<<"$inputs" | LC_ALL=C sort
  ) || return
  sha256sum <<<"${text//"$checkout"/}" | cut -d ' ' -f 1
}

check_if_changed() {
  local key findings
  key=$(key_of "$1") || key=
  if [[ -n $key && -e $cache/$key ]]; then
    touch "$cache/$key"
    return 0
  fi
  say "clang-tidy ${1#"$checkout"/}"
  if ! findings=$(check_unit "$1" 2>&1); then
    printf '%s\n' "$findings"
    return 1
  fi
  # A file that was edited meanwhile has not been checked as it now is.
  if [[ -n $key && $key == "$(key_of "$1")" ]]; then touch "$cache/$key"; fi
}

declare -A unit_of wanted
while read -r unit; do
  unit_of[$unit]=$unit
  while read -r member; do unit_of[$member]=${unit_of[$member]-$unit}; done < <(members_of "$unit")
done < <(jq -r '.[].file' "$database")
for source in "$@"; do
  if [[ $source == tests/runtime/cuda/* && ! -v unit_of[$checkout/$source] ]]; then
    say "leaving out $source, which only tools/test.sh --cuda builds"
    continue
  fi
  if [[ $source == */windows[./]* ]]; then continue; fi
  if [[ ($source == *provider[/.]* || $source == examples/*onnxruntime*) && ! -v unit_of[$checkout/$source] ]]; then
    say "leaving out $source, which only tools/test.sh --provider builds"
    continue
  fi
  [[ -v unit_of[$checkout/$source] ]] || die "the build folder does not know $source; run tools/test.sh first"
  wanted[${unit_of[$checkout/$source]}]=1
done

((${#wanted[@]} > 0)) || exit 0

# Most files include this header. Only those get it precompiled, so that it hides no missing include.
usual=dfp-format/graph/graph.h
clang++-19 -std=c++20 -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -fpch-instantiate-templates -w \
  -I"$checkout" -I"$checkout/dfp-format/include" -x c++-header "$checkout/$usual" -o "$work/usual.pch"

# How a unit is checked counts as part of the tool.
{ clang-tidy-19 --version | grep -v 'Host CPU' && declare -f check_unit; } >"$work/version"
export root build cache checkout database work usual
export -f say members_of check_unit key_of check_if_changed
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\0' "${!wanted[@]}" | xargs -0 -n 1 -P "$(job_count)" bash -o pipefail -c 'check_if_changed "$1"' lint.sh
