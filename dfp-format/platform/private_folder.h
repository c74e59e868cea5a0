// A folder that only this user can change, and the files in it.
#pragma once

#include <vector>

#include "dfp-format/platform/files.h"

namespace mxflow::platform {

// Where this user's programs keep their caches. Empty if there is no such place.
std::string user_cache_folder();

// The folder `name` within `outer`. Both are made if need be. None if others could change either.
Descriptor open_private_folder(const std::string& outer, const char* name);
std::vector<std::string> names_in(int folder);
// Of the name itself, and not of what it leads to.
std::optional<FileStatus> status_in(int folder, const std::string& name);

// For reading. None unless it is a regular file that only this user can change.
Descriptor open_in(int folder, const std::string& name);
// A new file, for reading and writing. It is locked until it is closed, or its process ends.
Descriptor create_in(int folder, const std::string& name);
bool is_unlocked(int file);

// In one step, in place of any file of that name.
bool replace_in(int folder, const std::string& name, const std::string& new_name);
// Fails if the name is taken.
bool rename_in(int folder, const std::string& name, const std::string& new_name);
void remove_in(int folder, const std::string& name);

// These set the time of modification: to now, and to seconds since 1970.
void touch(int file);
bool set_modified(int file, int64_t seconds);

struct DiskSpace {
  uint64_t total;
  uint64_t available;  // To this user.
};
std::optional<DiskSpace> space_of(int folder);
// Going beyond this size would end the process with a signal.
uint64_t largest_file();

}  // namespace mxflow::platform
