// Telling that a file has not changed, without reading it.
#pragma once

#include <string>

namespace mxflow::platform {

// The file's device, inode, size and times, and the machine's boot. No program can set the time of the last change.
// Empty if any of these is unknown.
std::string stamp_of(int file);

// Whether every change from now on will change the stamp. The file must be open for reading only.
bool is_settled(int file);

}  // namespace mxflow::platform
