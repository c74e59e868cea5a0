// The one guard of every writer.
#include "dfp-format/base/overwriting.h"

#include <cerrno>
#include <system_error>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"

namespace mxflow::dfp {
namespace {

// Quantised weights lie around 128, and so have no control characters either. The head may end within a character.
bool is_utf8_text(std::string_view head) {
  constexpr size_t kLongestCharacter = 4;
  for (size_t at = 0; at < head.size() && at + kLongestCharacter <= kFileHeadSize;) {
    const size_t length = static_cast<unsigned char>(head[at]) < 0x80 ? 1 : printable_length(head.substr(at));
    if (length == 0) return false;
    at += length;
  }
  return is_text(head);
}

}  // namespace

void check_may_overwrite(const std::string& path, std::string_view new_head, std::span<const std::string> sources) {
  for (const std::string& source : sources) {
    if (same_file(path, source)) invalid("writing {} would overwrite the input {}", quote(path), quote(source));
  }
  if (platform::is_write_protected(path)) {
    invalid("cannot write {}: {}", quote(path), std::generic_category().message(EACCES));
  }
  // The standard streams are added to, and never replaced.
  if (platform::is_standard_output(path) || platform::is_standard_error(path)) return;
  const std::string head = head_of(path);
  const std::string kind = identify_file(head);
  if (is_utf8_text(head) || (!is_text(head) && kind == identify_file(new_head.substr(0, kFileHeadSize)))) return;
  invalid("writing {} would overwrite {}; choose another name, or remove it first", quote(path),
          kind.empty() || is_text(head) ? "data of another kind, such as a model's weights"
                                        : kind.substr(0, kind.find_first_of(",;")));
}

}  // namespace mxflow::dfp
