set(schema_header ${PROJECT_BINARY_DIR}/generated/dfp_generated.h)
add_custom_command(
  OUTPUT ${schema_header}
  COMMAND ${FLATC} --cpp --scoped-enums -o ${PROJECT_BINARY_DIR}/generated ${CMAKE_CURRENT_SOURCE_DIR}/dfp/dfp.fbs
  DEPENDS dfp/dfp.fbs)

string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
mxflow_sources(sources platform/${system} base+core+graph cache core/ops dfp+accelerator)
add_library(mxflow_dfp OBJECT ${sources} ${schema_header})
target_include_directories(mxflow_dfp PUBLIC include ${PROJECT_SOURCE_DIR})
target_include_directories(mxflow_dfp SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(mxflow_dfp PUBLIC fmt::fmt ${MXFLOW_SYSTEM_LIBRARIES} PRIVATE PkgConfig::xxhash)
target_compile_definitions(mxflow_dfp PRIVATE MXFLOW_VERSION="${PROJECT_VERSION}")
