# The compiler is a module of its own, which is loaded only when there is something to compile.
foreach(module core compiler)
  nanobind_add_module(mxflow_python_${module} NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN mxflow_${module} ${module}.cpp)
  set_target_properties(mxflow_python_${module} PROPERTIES OUTPUT_NAME ${module})
  mxflow_export_only(mxflow_python_${module} exports.map ALLOW_UNDEFINED)
endforeach()
target_link_libraries(mxflow_python_core PRIVATE mxflow_runtime_static)
target_link_libraries(mxflow_python_compiler PRIVATE mxflow_compiler_job)
target_sources(mxflow_python_core PRIVATE cache.cpp gpu_tensors.cpp layer_log.cpp output_pool.cpp)
target_sources(mxflow_python_compiler PRIVATE allocator.cpp)
target_link_options(mxflow_python_compiler PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free)
add_custom_target(mxflow_python DEPENDS mxflow_python_core mxflow_python_compiler mxcc mxrun mxinspect)

set(native mxflow/_native)
set(component COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY mxflow DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(TARGETS mxflow_python_core mxflow_python_compiler mxflow_virtual_driver mxcc mxrun mxinspect
        DESTINATION ${native} ${component})
if(MXFLOW_BUILD_CUDA)
  add_dependencies(mxflow_python mxflow_cuda)
  install(TARGETS mxflow_cuda DESTINATION ${native} ${component})
endif()

# The libraries that these need go beside them, but for the C and C++ runtimes and zlib, which Python needs too.
install(CODE "set(native ${native})\nset(patchelf \"${PATCHELF}\")" ${component})
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR libraries
       MODULES "$<TARGET_FILE:mxflow_python_compiler>" EXECUTABLES "$<TARGET_FILE:mxcc>" "$<TARGET_FILE:mxrun>"
       PRE_EXCLUDE_REGEXES "^(ld-.*|lib(c|m|z|dl|rt|pthread|gcc_s|stdc..|.*san))\\.so")
  set(folder "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${native}")
  set(users "$<TARGET_FILE_NAME:mxflow_python_compiler>" mxcc mxinspect)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    set(copy ${name})
    # Under names of their own, these never stand in for another library's, nor share its registry of messages.
    if(name MATCHES "^lib(protobuf|onnx)")
      string(REGEX REPLACE "^lib" "libmxflow_" copy ${name})
      list(APPEND renamings --replace-needed ${name} ${copy})
      list(APPEND users ${copy})
    endif()
    file(COPY_FILE "${library}" "${folder}/${copy}")
    if(NOT copy STREQUAL name)
      execute_process(COMMAND "${patchelf}" --set-soname ${copy} "${folder}/${copy}" COMMAND_ERROR_IS_FATAL ANY)
    endif()
  endforeach()
  foreach(user IN LISTS users)
    execute_process(COMMAND "${patchelf}" ${renamings} "${folder}/${user}" COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
]] ${component})
