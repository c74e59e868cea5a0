// Writing a file that takes another's place in one step.
#pragma once

#include "dfp-format/platform/files.h"

namespace mxflow::platform {

// Unless it has taken its name, it leaves nothing behind.
struct Output {
  Output() = default;
  ~Output();
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  Descriptor file;
  std::string target;     // The path with symbolic links followed. Empty when writing directly.
  std::string temporary;  // Its name until then, if it has one.
};

// A new file beside `path`, with the permissions of the one that it will replace. A device, a pipe, and the standard
// output or error are written directly.
std::error_code open_output(const std::string& path, Output& output);
// Returns how many of the bytes it has written, or -1.
int64_t append(int file, std::span<const std::byte> bytes);
// Has the disk begin on what is written, and does not wait.
void start_syncing(int file);
// Puts the bytes on the disk, closes the file and gives it its name.
std::error_code take_name(Output& output);
// Puts the names in a folder on the disk.
std::error_code sync_folder(const std::string& folder);

// Whether the path leads to where the process's standard output goes, or its standard error.
bool is_standard_output(const std::string& path);
bool is_standard_error(const std::string& path);
bool is_null_device(const std::string& path);

}  // namespace mxflow::platform
