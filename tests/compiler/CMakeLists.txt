add_subdirectory(importer)
add_subdirectory(ir)
add_subdirectory(passes)
