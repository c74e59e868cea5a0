// What only tests need of the operating system.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace mxflow::test {

// Right also in a test that links only the shared runtime, and so lacks its mend of MinGW's paths.
inline std::filesystem::path path_from(const std::string& text) { return std::u8string(text.begin(), text.end()); }
// That of the test's program.
std::filesystem::path program_folder();
// Null removes it.
void set_variable(const std::string& name, const char* value);
std::string make_temporary_folder();
void let_others_write(const std::string& path);

size_t page_size();
// Touching it then faults.
void forbid_page(std::byte* page);
int thread_count();

}  // namespace mxflow::test
