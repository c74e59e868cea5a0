// Folders of inputs: which of their files count, in what order, and which files of several folders make one frame.
#pragma once

#include <string>
#include <vector>

namespace mxflow::tools {

struct InputFolder {
  std::string path;
  std::vector<std::string> files;    // Their names, one for each frame.
  std::vector<std::string> skipped;  // The names of all else that is not hidden.

  std::string path_of(size_t file) const;
};

// Takes the .npy and .npz files and the pictures in natural order, in which numbers count by value. A file counts by
// its contents or by its extension, so that a damaged one is an error later, and not a missing frame. Throws if there
// are none. It looks into so many levels of subfolders, and takes the files of the first level that has any.
InputFolder list_input_folder(const std::string& path, int levels = 0);

bool holds_picture(const InputFolder& folder);

// A note on the files that were skipped, of which there must be one.
std::string describe_skipped(const InputFolder& folder);

// Throws if the files would run in another order were their numbers decimals, as "0.5.npy" and "0.25.npy" would.
void require_certain_order(const InputFolder& folder);

// Puts `other`'s files in the order of their partners in `first`. Those have the same name, whatever the extension; or,
// if the names within each folder differ only in their numbers, the same numbers. Throws if a file has no partner.
void pair_by_name(const InputFolder& first, InputFolder& other);

}  // namespace mxflow::tools
