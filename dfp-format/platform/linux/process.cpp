// The process's environment, randomness, forks and terminal.
#include "dfp-format/platform/process.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace mxflow::platform {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string trusted_variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  return ::getrandom(bytes.data(), count, GRND_NONBLOCK) == static_cast<ssize_t>(count) ? bytes : "";
}

void call_around_forks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  ::pthread_atfork(before, in_parent, in_child);
}

void prepare_standard_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

int terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace mxflow::platform
