// Telling that a file has not changed, without reading it.
#pragma once

#include <string>

namespace mxflow::cache {

// The file's device, inode, size and times, and the machine's boot. No program can set the time of the last change.
// Empty if any of these is unknown.
std::string stamp_of(int file);

// Whether every change from now on will change the stamp. The file must be open for reading only.
bool is_settled(int file);

// Whether it lies on a file system of this machine alone, where a mapping outlives the file's name.
bool is_local(int file);

}  // namespace mxflow::cache
