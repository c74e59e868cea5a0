// The process's environment, randomness, forks and terminal.
#pragma once

#include <cstdio>
#include <string>

namespace mxflow::platform {

// In UTF-8. Empty if it is not set.
std::string variable(const char* name);
// Also empty if the program has more rights than the user who started it.
std::string trusted_variable(const char* name);

// Fit for a secret. Empty if the system has none yet.
std::string random_bytes(size_t count);

// Any of the functions may be null.
void call_around_forks(void (*before)(), void (*in_parent)(), void (*in_child)());

// For a program, and not a library. Its standard streams then take UTF-8 and colours as they are. A closed pipe or a
// limit on file size is a failed write, which is reported and leaves no partial file.
void prepare_standard_streams();
bool is_terminal(std::FILE* stream);
// Of standard error. 0 if it is unknown.
int terminal_columns();

}  // namespace mxflow::platform
