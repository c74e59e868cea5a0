# Finding a target's sources, and compiling those of a folder together.
#
# Alone, a file spends most of its time on the headers and templates that its neighbours use too. So the names that a
# file keeps to itself must differ from those of the files that it is compiled with.

# Sets `variable` to every .cpp file directly in the given folders, so that a new file needs no entry in a list. Folders
# that are joined by "+" are compiled together.
function(mxflow_sources variable)
  # Such a batch takes about as long as the vector kernels, which no number of cores can shorten.
  set(most_files 24)
  set(all)
  foreach(folders IN LISTS ARGN)
    string(REPLACE "+" "/*.cpp;" patterns "${folders}/*.cpp")
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    list(APPEND all ${sources})
    list(LENGTH sources count)
    string(MAKE_C_IDENTIFIER ${folders} name)
    set(index 0)
    foreach(source IN LISTS sources)
      math(EXPR batch "${index} * ((${count} + ${most_files} - 1) / ${most_files}) / ${count}")
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${name}_${batch})
      math(EXPR index "${index} + 1")
    endforeach()
  endforeach()
  set(${variable} ${all} PARENT_SCOPE)
endfunction()

# Makes all targets in and below the folder compile those batches.
function(mxflow_unite folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  set_property(TARGET ${targets} PROPERTY UNITY_BUILD ON)
  set_property(TARGET ${targets} PROPERTY UNITY_BUILD_MODE GROUP)
  set_property(TARGET ${targets} PROPERTY UNITY_BUILD_CODE_BEFORE_INCLUDE
               "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    mxflow_unite(${child})
  endforeach()
endfunction()
