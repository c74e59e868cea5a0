#!/usr/bin/env bash
# Checks that a library exports just what its list says. A line may be added to a list, and never changed or removed.
# Usage: symbols_test.sh LIBRARY LIST
set -euo pipefail

nm --dynamic --defined-only --demangle --format=just-symbols "$1" | LC_ALL=C sort -u | diff -u "$2" -
