# Language level, warnings, output folders and helpers for targets.

include(GNUInstallDirs)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A program or library finds mxflow's other libraries from its own place, also in the build folder. There CMake would
# otherwise leave empty entries in the path, which load libraries from the current folder, where a stranger's files may be.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib;$ORIGIN/${bin_to_lib}")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  # Unoptimised kernels are useless, so inside a project that names no build type, mxflow's folders alone get one.
  set(CMAKE_BUILD_TYPE Release)
endif()
# The hot loops are vectorised by hand, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(MXFLOW_CCACHE ccache)
if(MXFLOW_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base folder lets checkouts in different places share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${MXFLOW_CCACHE})
endif()

# A batch includes its files by their whole paths, which would otherwise end up in the objects.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

# The cache tells builds apart by this hash.
add_link_options(LINKER:--build-id)

# Operators are built with designated initializers that leave most fields at their defaults.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
if(MXFLOW_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these falsely inside std::string, std::vector and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-array-bounds)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # GCC 12's std::stable_sort calls a deprecated function.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(MXFLOW_SANITIZE)
  string(REPLACE "-O2" "-O1 -g1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  add_compile_options(-fsanitize=${MXFLOW_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${MXFLOW_SANITIZE})
endif()

# Makes a shared library export what the version script lists, and resolve all else when it is linked.
function(mxflow_export_only target script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  # Clang leaves a sanitizer's symbols for the program to supply.
  if(NOT MXFLOW_SANITIZE AND NOT ALLOW_UNDEFINED IN_LIST ARGN)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# Gives a library its name for users, mxflow::NAME, and the public headers in the given folders. The soname changes
# whenever the layout of a public C++ type does.
function(mxflow_publish target name)
  add_library(mxflow::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION 1)
  target_compile_features(${target} INTERFACE cxx_std_20)
  foreach(folder IN LISTS ARGN)
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}/include>)
  endforeach()
endfunction()
