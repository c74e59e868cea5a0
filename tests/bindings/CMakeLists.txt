if(TARGET mxflow_onnxifi)
  find_library(ONNXIFI_LOADER onnxifi_loader REQUIRED)
  mxflow_test(onnxifi_test onnxifi)
  target_link_libraries(onnxifi_test PRIVATE ${ONNXIFI_LOADER} mxflow_test_onnx)
  add_dependencies(onnxifi_test mxflow_onnxifi)
endif()

if(MXFLOW_BUILD_PYTHON)
  # The tests import the package as the wheel lays it out.
  set(site ${PROJECT_BINARY_DIR}/python)
  add_custom_target(python_package ALL
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${site}
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python --prefix ${site} > /dev/null)
  add_dependencies(python_package mxflow_python)
  add_test(NAME python_test COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set(variables PYTHONPATH=${site} MXFLOW_TEST_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  if(TARGET cuda_doubles)
    add_dependencies(python_package cuda_doubles)
    list(APPEND variables MXFLOW_CUDA_DOUBLES=${PROJECT_BINARY_DIR}/tests/cuda-doubles)
  endif()
  set_tests_properties(python_test PROPERTIES COST 100 ENVIRONMENT "${variables}")

  # With the ONNX Runtime that Python has, and then with each of the others in front of it.
  set(MXFLOW_OLD_ONNXRUNTIMES "" CACHE STRING "Folders with other releases of Python's onnxruntime, for the provider's tests")
  function(mxflow_provider_test name path)
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/provider)
    set_tests_properties(${name} PROPERTIES COST 50
                         ENVIRONMENT "PYTHONPATH=${path};ONNXRUNTIME_INCLUDE_DIR=${ONNXRUNTIME_INCLUDE_DIR}")
  endfunction()
  if(TARGET mxflow_provider)
    mxflow_provider_test(provider_test ${site})
    foreach(folder IN LISTS MXFLOW_OLD_ONNXRUNTIMES)
      list(FIND MXFLOW_OLD_ONNXRUNTIMES ${folder} index)
      mxflow_provider_test(provider_old_${index}_test ${site}:${folder})
    endforeach()
  endif()
endif()
