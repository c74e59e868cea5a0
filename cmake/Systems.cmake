# What the build does differently on each system.

if(LINUX)
  set(MXFLOW_SYSTEM_LIBRARIES -ldl)
elseif(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(MXFLOW_SYSTEM_LIBRARIES -lbcrypt)
  add_compile_definitions(_WIN32_WINNT=0x0A00)
  # OpenCL's headers include MinGW's intrin.h, which is older than Clang's own and clashes with them.
  add_compile_definitions(__INTRINSIC_DEFINED___cpuidex _CLANG_DISABLE_CRT_DEPRECATION_WARNINGS)
  set(CMAKE_SHARED_MODULE_PREFIX "")
  # As much as Linux gives. Every thread gets it, and nested graphs are walked by recursion.
  add_link_options(LINKER:--stack,8388608)
else()
  # GCC keeps the stack on Windows aligned to 16 bytes only, and crashes where it spills an AVX register.
  message(FATAL_ERROR "mxflow builds on Linux, and for Windows with Clang and MinGW-w64")
endif()

# Makes a program, or every program that links a library, take its arguments as UTF-8.
function(mxflow_take_utf8 target scope)
  if(WIN32)
    target_sources(${target} ${scope} ${PROJECT_SOURCE_DIR}/dfp-format/platform/windows/program.rc)
  endif()
endfunction()
