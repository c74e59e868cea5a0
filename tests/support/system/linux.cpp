// What only tests need of Linux.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "tests/support/system/system.h"

namespace mxflow::test {

namespace fs = std::filesystem;

fs::path program_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

void set_variable(const std::string& name, const char* value) {
  value != nullptr ? setenv(name.c_str(), value, 1) : unsetenv(name.c_str());
}

std::string make_temporary_folder() {
  std::string path = fs::temp_directory_path() / "mxflow-test-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path);
  return path;
}

void let_others_write(const std::string& path) {
  fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
}

size_t page_size() { return sysconf(_SC_PAGESIZE); }

void forbid_page(std::byte* page) { mprotect(page, page_size(), PROT_NONE); }

int thread_count() { return static_cast<int>(std::distance(fs::directory_iterator("/proc/self/task"), {})); }

}  // namespace mxflow::test
