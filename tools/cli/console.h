// What a tool says and how it ends: results, notes, errors and the exit status.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace mxflow::tools {

// A command line that makes no sense, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs `body` and returns the exit status: 0, or 2 after a UsageError, or 1 after any other exception.
// An error is reported as the last line of standard error.
int run_tool(const char* name, const std::function<void()>& body);

// Writes a result to standard output, or throws.
void print(std::string_view text);
// Writes a line to standard error, after the tool's name.
void note(std::string_view message);

// While it lives, the thread's notes go into a list, and it has no terminal.
class NoteCollector {
 public:
  NoteCollector();
  ~NoteCollector();
  NoteCollector(const NoteCollector&) = delete;
  NoteCollector& operator=(const NoteCollector&) = delete;

  std::vector<std::string> notes;
};

// Whether `stream` is a terminal that can redraw a line.
bool is_terminal(std::FILE* stream);
// `text`, in bold if standard output is a terminal and NO_COLOR is not set.
std::string bold(std::string_view text);

// Such as "1 frame" and "2 frames".
std::string counted(uint64_t count, std::string_view noun);
// Such as "512 B" and "16.9 MB", in powers of 1000.
std::string format_bytes(uint64_t bytes);
// A name of at most 40 bytes, made printable. It keeps the end, which is what tells an exporter's long names apart.
std::string shortened(const std::string& name);
std::string join(const std::vector<std::string>& words, std::string_view separator = ", ");
// Lines up rows under the first, which is the heading. `alignment` has '<' or '>' for each column.
std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace mxflow::tools
