# Writes OUTPUT, which defines kernel_source() for the files in FOLDER.
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*)
set(code "#include \"runtime/devices/gpu/kernel_sources.h\"\n")
string(APPEND code "std::string_view mxflow::runtime::gpu::kernel_source(std::string_view file) {\n")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} text)
  string(APPEND code "  if (file == \"${name}\") return R\"kernels(${text})kernels\";\n")
endforeach()
file(WRITE ${OUTPUT} "${code}  return {};\n}\n")
