// The one guard of every writer, against replacing a file that was named by a slip, as in "mxcc -o *.onnx".
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace mxflow::dfp {

// How files of these kinds begin, for a writer that asks before it has anything to write.
inline constexpr std::string_view kDfpHead{"\0\0\0\0\0\0\0\0MXDF", 12};
inline constexpr std::string_view kNpyHead = "\x93NUMPY";
inline constexpr std::string_view kTextHead = "text";

// Throws if `path` is one of `sources` or is write-protected, or if it holds anything but text or data of the kind that
// begins with `new_head`. Data of no known kind may be a model's weights, so that is kept too.
void check_may_overwrite(const std::string& path, std::string_view new_head, std::span<const std::string> sources = {});

}  // namespace mxflow::dfp
