// Keeping the files that the tests make.
#include "tests/support/seeds.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "dfp-format/dfp/container.h"

namespace mxflow::test {

bool keeps_seeds() { return std::getenv("MXFLOW_SEED_DIR") != nullptr; }

void keep_seed(std::string_view target, std::string_view contents) {
  constexpr size_t kLargest = 16 << 10;
  if (!keeps_seeds() || contents.size() > kLargest) return;
  const std::filesystem::path folder = std::filesystem::path(std::getenv("MXFLOW_SEED_DIR")) / target;
  std::filesystem::create_directories(folder);
  std::ofstream(folder / std::to_string(dfp::checksum(std::as_bytes(std::span(contents))))) << contents;
}

void keep_seed(std::string_view target, std::span<const std::byte> contents) {
  keep_seed(target, std::string_view(reinterpret_cast<const char*>(contents.data()), contents.size()));
}

}  // namespace mxflow::test
