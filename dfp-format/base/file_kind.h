// Telling what a file is from its first bytes, to explain why it is not the kind that was expected.
#pragma once

#include <string>
#include <string_view>

namespace mxflow::dfp {

// How many bytes `identify_file` wants.
inline constexpr size_t kFileHeadSize = 256;

bool is_text(std::string_view head);
bool is_dfp(std::string_view head);
// From MemryX's own compiler.
bool is_vendor_dfp(std::string_view head);
bool is_lfs_pointer(std::string_view head);
// Only a hint, since ONNX has no mark of its own.
bool looks_like_onnx(std::string_view head);

// What `identify_file` calls text of no kind that it knows.
inline constexpr std::string_view kTextFile = "a text file";

// Completes "the file is ...", with advice where there is some: "empty", "a PNG picture", "a Git LFS pointer ...".
// Empty if the kind is not recognised.
std::string identify_file(std::string_view head);

}  // namespace mxflow::dfp
