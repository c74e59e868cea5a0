// Checks on a file that a tool will write.
#include "tools/cli/paths.h"

#include <sys/stat.h>

#include "dfp-format/fail.h"
#include "dfp-format/file.h"

namespace mxflow::tools {

bool same_file(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return ::stat(a.c_str(), &first) == 0 && ::stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

void check_output_file(const std::string& path, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (same_file(path, input)) invalid("writing {} would overwrite the input {}", quote(path), quote(input));
  }
  // To open a pipe and close it would tell its reader that nothing is coming.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) return;
  const dfp::OutputFile trial(path);
}

}  // namespace mxflow::tools
