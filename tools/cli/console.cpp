// What a tool says and how it ends.
#include "tools/cli/console.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <system_error>

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/files.h"
#include "dfp-format/platform/process.h"

namespace mxflow::tools {
namespace {

const char* tool_name = "mxflow";
thread_local NoteCollector* collector = nullptr;

bool has_colour(std::FILE* stream) {
  const char* refusal = std::getenv("NO_COLOR");
  return is_terminal(stream) && (refusal == nullptr || *refusal == '\0');
}

// For the Python package, which has an exception for each kind.
void tell_kind(ErrorKind kind) {
  if (std::getenv("MXFLOW_PRIVATE_ERROR_KIND") != nullptr) std::fprintf(stderr, "kind %d\n", static_cast<int>(kind));
}

// Allocates nothing, so that it works when memory has run out.
void report_error(const char* message) {
  std::fprintf(stderr, "%s: %s %s\n", tool_name, has_colour(stderr) ? "\x1b[1;31merror:\x1b[0m" : "error:", message);
}

std::string one_line(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  return printable(text);
}

// Counts UTF-8 sequences, which is near enough to columns for the names that models have.
size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char code) { return (code & 0xc0) != 0x80; });
}

}  // namespace

int run_tool(const char* name, const std::function<void()>& body) {
  tool_name = name;
  platform::prepare_standard_streams();
  try {
    body();
    return 0;
  } catch (const UsageError& error) {
    tell_kind(ErrorKind::kInvalid);
    report_error(fmt::format("{} (see '{} --help')", one_line(error.what()), name).c_str());
    return 2;
  } catch (const std::bad_alloc&) {
    tell_kind(ErrorKind::kResource);
    report_error("out of memory");
  } catch (const Error& error) {
    tell_kind(error.kind());
    report_error(one_line(error.what()).c_str());
  } catch (const std::exception& error) {
    report_error(one_line(error.what()).c_str());
  }
  return 1;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    const std::error_code error = platform::last_error();
    if (error == std::errc::broken_pipe) return;  // The reader, such as head, has all that it wants.
    fail(ErrorKind::kResource, "cannot write to standard output: {}", error.message());
  }
}

void note(std::string_view message) {
  if (collector != nullptr) return collector->notes.push_back(std::string(message));
  std::fputs(fmt::format("{}: {}\n", tool_name, message).c_str(), stderr);
}

NoteCollector::NoteCollector() { collector = this; }
NoteCollector::~NoteCollector() { collector = nullptr; }

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return collector == nullptr && platform::is_terminal(stream) && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::string bold(std::string_view text) {
  return has_colour(stdout) ? fmt::format("\x1b[1m{}\x1b[0m", text) : std::string(text);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::string_view kPrefixes = "kMGT";
  double size = static_cast<double>(bytes) / 1000;
  size_t prefix = 0;
  for (; size >= 999.95 && prefix + 1 < kPrefixes.size(); ++prefix) size /= 1000;
  return fmt::format("{:.1f} {}B", size, kPrefixes[prefix]);
}

std::string shortened(const std::string& name) {
  constexpr size_t kLongest = 40;
  if (name.size() <= kLongest) return printable(name);
  size_t start = name.size() - (kLongest - 3);
  while (start < name.size() && (name[start] & 0xc0) == 0x80) ++start;
  return "..." + printable(name.substr(start));
}

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += separator;
    text += word;
  }
  return text;
}

std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      line += alignment[column] == '<' ? row[column] + padding : padding + row[column];
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += &row == rows.data() ? bold(line) : line;
    text += '\n';
  }
  return text;
}

}  // namespace mxflow::tools
