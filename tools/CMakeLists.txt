# What every tool shares: its command line, its console and JSON.
mxflow_sources(sources cli)
add_library(mxflow_cli STATIC ${sources})
target_link_libraries(mxflow_cli PUBLIC mxflow_runtime_static PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(mxflow_cli PUBLIC ${PROJECT_SOURCE_DIR}/compiler/include)
mxflow_take_utf8(mxflow_cli INTERFACE)
# It runs once and is mostly templates, which take long to optimise.
target_compile_options(mxflow_cli PRIVATE -O0)

# From pictures, NumPy's files and folders to a model's inputs.
mxflow_sources(sources inputs)
add_library(mxflow_inputs STATIC ${sources})
target_link_libraries(mxflow_inputs PUBLIC mxflow_cli PkgConfig::stb PRIVATE PkgConfig::minizip)

# All of mxcc but its main function, for the Python package.
mxflow_sources(sources mxcc)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(mxflow_compiler_job STATIC ${sources})
target_link_libraries(mxflow_compiler_job PUBLIC mxflow_inputs mxflow_compiler)
add_executable(mxcc mxcc/main.cpp)
target_link_libraries(mxcc PRIVATE mxflow_compiler_job)

# All of mxrun but its main function, so that tests can link it.
mxflow_sources(sources mxrun)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(mxflow_runner STATIC ${sources})
target_link_libraries(mxflow_runner PUBLIC mxflow_inputs)
add_executable(mxrun mxrun/main.cpp)
target_link_libraries(mxrun PRIVATE mxflow_runner)
add_dependencies(mxrun mxflow_virtual_driver)

mxflow_sources(sources mxinspect)
add_executable(mxinspect ${sources})
target_link_libraries(mxinspect PRIVATE mxflow_inputs mxflow_compiler)

add_executable(make-mobilenet make-mobilenet/main.cpp)
target_link_libraries(make-mobilenet PRIVATE mxflow_cli onnx_proto)
