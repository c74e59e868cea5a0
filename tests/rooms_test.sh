#!/usr/bin/env bash
# Holds the includes to one direction: a file includes only from its own folder, or from one that is listed before it.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."

rooms=(
  dfp-format/{include/mxflow,platform,platform/linux,platform/windows,base,cache,core,core/ops,graph,dfp,accelerator}
  runtime/include/mxflow
  runtime/engine/{threads,plan,run}
  runtime/devices{,/reference,/passes}
  runtime/devices/cpu{/platform,/microkernels,/weights,/gemm,/formats,/conv,/ops,/rows,/bottleneck,/attention,/trees,}
  runtime/devices/{mxa,gpu/kernels,gpu,gpu/opencl,gpu/cuda}
  runtime/{api,c-api,virtual-driver}
  compiler{/include/mxflow,/ir,/importer,/passes,/precision,/mapper,/task,}
)
declare -A ranks
for index in "${!rooms[@]}"; do ranks[${rooms[index]}]=$index; done
# These are shelves of one room: a table names its members, which use what the table's folder offers.
ranks[dfp-format/core/ops]=${ranks[dfp-format/core]}
ranks[compiler/importer/operators]=${ranks[compiler/importer]}

# Reads lines of `FILE INCLUDED`, and prints what is wrong with them.
check() {
  local file included public
  while read -r file included; do
    for public in {dfp-format,runtime,compiler}/include; do
      if [[ -f $public/$included ]]; then included=$public/$included; fi
    done
    if [[ ! -v ranks[${file%/*}] ]]; then
      echo "$file is in a folder that ${0##*/} does not list"
    elif [[ $included == */* && (! -v ranks[${included%/*}] || ${ranks[${included%/*}]} -gt ${ranks[${file%/*}]}) ]]; then
      echo "$file includes $included, which is not in an earlier folder"
    fi
  done
}

for wrong in 'dfp-format/base/a.h mxflow/runtime.h' 'runtime/engine/plan/a.h runtime/devices/device.h' \
  'runtime/api/a.h tools/cli/json.h' 'runtime/a.h mxflow/tensor.h'; do
  [[ -n $(check <<<"$wrong") ]] || {
    echo "the check lets '$wrong' pass"
    exit 1
  }
done

findings=$(grep -rE --include='*.h' --include='*.cpp' '^#include "' dfp-format runtime compiler |
  sed -E 's/:#include "([^"]*)".*/ \1/' | check)
[[ -z $findings ]] || {
  echo "$findings"
  exit 1
}
