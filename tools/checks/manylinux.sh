#!/usr/bin/env bash
# Takes cibuildwheel's steps for one wheel without a container, with conda-forge's GCC and glibc 2.28.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../setup.sh"

answer_help "${1-}" <<'END'
Usage: tools/checks/manylinux.sh

Builds the wheel for CPython 3.11 on x86-64 into build-manylinux/repaired/, with the commands in pyproject.toml's
[tool.cibuildwheel]. It is then installed in a new virtual environment and tested, and run once more on glibc 2.28.
It needs micromamba.
END
(($# == 0)) || usage_error "it takes no arguments"

install_packages make pkgconf python3-venv
install_python_packages wheel cibuildwheel==4.4.0 auditwheel==6.8.2 cmake patchelf
"$root/third_party/from_source/fetch.sh" --provider
cd "$root"
build=$root/build-manylinux
conda=$build/conda
sysroot=$conda/x86_64-conda-linux-gnu/sysroot
if [[ ! -e $conda/complete ]]; then
  micromamba create --quiet --yes --prefix "$conda" --override-channels --channel conda-forge gcc_impl_linux-64=14 \
    gxx_impl_linux-64=14 sysroot_linux-64=2.28 python=3.11 zlib >&2
  # The image has zlib as part of the system.
  cp "$conda"/include/{zlib,zconf}.h "$sysroot/usr/include"
  cp -P "$conda"/lib/libz.so* "$sysroot/usr/lib"
  touch "$conda/complete"
fi

settings=$("$venv/bin/python" tools/checks/wheel_settings.py cp311-manylinux_x86_64)
before_all='' repair_command='' test_command='' config_settings=() test_requires=()
eval "$settings"
export PATH=$venv/bin:$PATH CC=$conda/bin/x86_64-conda-linux-gnu-gcc CXX=$conda/bin/x86_64-conda-linux-gnu-g++
export ZLIB_ROOT=$sysroot/usr CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}
# Nothing of this system's may fill a gap.
export PKG_CONFIG_LIBDIR=$build/none CMAKE_ARGS=-DCMAKE_IGNORE_PREFIX_PATH=/usr\;/usr/local\;/
# The image's GCC links in what an old libstdc++ lacks. This one can only link in all of it.
export LDFLAGS="-static-libstdc++ -pthread"

sh -c "$before_all"
rm -rf "$build"/{built,repaired,test}
"$conda/bin/python" -m pip wheel --no-deps --wheel-dir "$build/built" "${config_settings[@]}" .
wheel=$(echo "$build"/built/*.whl)
auditwheel show "$wheel"
repair_command=${repair_command//\{dest_dir\}/$build/repaired}
AUDITWHEEL_PLAT=manylinux_2_28_x86_64 sh -c "${repair_command//\{wheel\}/$wheel}"

"$conda/bin/python" -m venv "$build/test"
"$build/test/bin/pip" install --quiet --no-compile "$build"/repaired/*.whl "${test_requires[@]}"
cd "$build/test"
test_command=${test_command//\{project\}/$root}
PATH=$PWD/bin:$PATH sh -c "$test_command"

say "running on glibc 2.28"
old=("$sysroot/lib64/ld-2.28.so" --inhibit-cache --library-path "$sysroot/lib64:$conda/lib")
site=$PWD/lib/python3.11/site-packages
"${old[@]}" "$site/mxflow/_native/mxrun" --version
PATH=$PWD/bin:$PATH PYTHONHOME=$conda PYTHONPATH=$site "${old[@]}" "$conda/bin/python" \
  "$root/tools/checks/installed_wheel.py" --glibc 2.28
say "all passed"
