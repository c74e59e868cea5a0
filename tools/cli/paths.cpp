// Checks on a file that a tool will write.
#include "tools/cli/paths.h"

#include <sys/stat.h>

#include "dfp-format/base/file.h"

namespace mxflow::tools {

void check_output_file(const std::string& path, std::string_view new_head, const std::vector<std::string>& inputs) {
  dfp::check_may_overwrite(path, new_head, inputs);
  // To open a pipe and close it would tell its reader that nothing is coming.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) return;
  const dfp::OutputFile trial(path);
}

bool is_standard_output(const std::string& path) {
  return dfp::same_file(path, "/dev/stdout") && !dfp::same_file(path, "/dev/null");
}

}  // namespace mxflow::tools
