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

void check_output_file(const std::string& path, IsKind is_kind, const std::vector<std::string>& inputs) {
  dfp::check_not_an_input(path, inputs);
  // Such a file is named here by a slip, as in "mxcc -o *.onnx".
  if (const std::string head = head_of(path); !is_kind(head) && !dfp::is_text(head)) {
    const std::string kind = dfp::identify_file(head);
    if (!kind.empty()) {
      invalid("writing {} would overwrite {}; choose another name, or remove it first", quote(path),
              kind.substr(0, kind.find_first_of(",;")));
    }
  }
  // To open a pipe and close it would tell its reader that nothing is coming.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) return;
  const dfp::OutputFile trial(path);
}

bool is_standard_output(const std::string& path) {
  return dfp::same_file(path, "/dev/stdout") && !dfp::same_file(path, "/dev/null");
}

}  // namespace mxflow::tools
