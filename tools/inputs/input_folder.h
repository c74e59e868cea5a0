// Folders of inputs: which of their files count, in what order, and which files of several folders make one frame.
#pragma once

#include <string>
#include <vector>

namespace mxflow::tools {

struct InputFolder {
  std::string path;
  std::vector<std::string> files;    // Their names, one for each frame.
  std::vector<std::string> skipped;  // The names of all else that is not hidden.
};

// Takes the .npy files and pictures, in the order of their names' bytes. A file counts by its contents or by its
// extension, so that a damaged one is an error later, and not a missing frame. Throws if there are none.
InputFolder list_input_folder(const std::string& path, bool takes_npz = false);

// By its extension.
bool is_npz(const std::string& path);

// A note on the files that were skipped, of which there must be one.
std::string describe_skipped(const InputFolder& folder);

// Puts `other`'s files in the order of their namesakes in `first`, whatever their extensions. Returns false, and leaves
// the order, if the folders have equally many files and no name in common. Throws if any other file has no partner.
bool pair_by_name(const InputFolder& first, InputFolder& other);

// The first name that is listed before one with a lower number, as "10.npy" is before "2.npy", or the end.
std::vector<std::string>::const_iterator find_misnumbered(const std::vector<std::string>& names);

}  // namespace mxflow::tools
