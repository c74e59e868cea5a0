// Checks on a file that a tool will write.
#include "tools/cli/paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include "dfp-format/fail.h"
#include "dfp-format/file.h"
#include "dfp-format/file_kind.h"

namespace mxflow::tools {

std::string head_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || ::access(path.c_str(), R_OK) != 0) return "";
  return dfp::InputFile(path).head(dfp::kFileHeadSize);
}

void check_output_file(const std::string& path, const std::vector<std::string>& inputs) {
  dfp::check_not_an_input(path, inputs);
  // No tool writes models, so one is named here by a slip such as "mxcc -o *.onnx".
  if (const std::string head = head_of(path); !dfp::is_dfp(head) && dfp::looks_like_onnx(head)) {
    invalid("writing {} would overwrite an ONNX model; choose another name, or remove it first", quote(path));
  }
  // To open a pipe and close it would tell its reader that nothing is coming.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) return;
  const dfp::OutputFile trial(path);
}

}  // namespace mxflow::tools
