// Checks on a file that a tool will write.
#include "tools/cli/paths.h"

#include "dfp-format/base/file.h"

namespace mxflow::tools {

void check_output_file(const std::string& path, std::string_view new_head, const std::vector<std::string>& inputs) {
  dfp::check_may_overwrite(path, new_head, inputs);
  // To open a pipe and close it would tell its reader that nothing is coming.
  if (const auto status = platform::status_of(path); status && status->type == platform::FileType::kPipe) return;
  const dfp::OutputFile trial(path);
}

bool is_standard_output(const std::string& path) {
  return platform::is_standard_output(path) && !platform::is_null_device(path);
}

}  // namespace mxflow::tools
