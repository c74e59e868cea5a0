# What every tool shares: its command line, its console and JSON.
mxflow_sources(sources cli)
add_library(mxflow_cli STATIC ${sources})
target_link_libraries(mxflow_cli PUBLIC mxflow_runtime_static PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(mxflow_cli PUBLIC ${PROJECT_SOURCE_DIR}/compiler/include)
# These run once and are mostly templates, which take long to optimise.
set_source_files_properties(cli/command_line.cpp cli/json.cpp cli/weight_bits_file.cpp PROPERTIES COMPILE_OPTIONS -O0)

# From pictures, NumPy's files and folders to a model's inputs.
mxflow_sources(sources inputs)
add_library(mxflow_inputs STATIC ${sources})
target_link_libraries(mxflow_inputs PUBLIC mxflow_cli PkgConfig::stb PRIVATE PkgConfig::minizip)

mxflow_sources(sources mxcc)
add_executable(mxcc ${sources})
target_link_libraries(mxcc PRIVATE mxflow_inputs mxflow_compiler)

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
