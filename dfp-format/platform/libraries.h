// Libraries that are loaded at run time. They stay until the process ends.
#pragma once

#include <string>

namespace mxflow::platform {

// The file's name on this system, as "libmemx.so" for "memx".
std::string library_file(const char* stem);
// As "liblept.so.5", or MinGW's "liblept-5.dll".
std::string library_file(const char* stem, int version);
const char* opencl_library_file();

// A bare name is searched for where the system keeps libraries, and never in the current folder. Null on failure.
void* load_library(const std::string& path);
// Why that has just failed, with the library's name.
std::string library_error();
// Null unless the process has it already.
void* loaded_library(const std::string& name);

// Null if the library lacks it. With no library, it looks where this code's own calls are resolved.
void* find_symbol(void* library, const char* name);
// As the program itself would find it. It does not allocate with this code's `malloc`.
void* find_program_symbol(const char* name);

// Empty if it is unknown.
std::string path_of_library(void* library);
// The same, of the library or program that this code is part of.
std::string own_path();

}  // namespace mxflow::platform
