// Joining a pre- or post-processing model to a model of a DFP, by the rules of docs/memryx.md.
#pragma once

#include <filesystem>

#include "mxflow/runtime.h"

namespace mxflow::memryx {

enum class End { kPre, kPost };

struct Attachment {
  // `file_stem` is that of the DFP.
  Attachment(const std::filesystem::path& path, End end, const ModelInfo& host, const std::string& file_stem);

  std::optional<Session> session;  // Absent if the DFP does its work.
  // Of the host's ports at that end: the one for each of the attached model's, and the rest.
  std::vector<size_t> links;
  std::vector<size_t> others;
};

}  // namespace mxflow::memryx
