// libFuzzer's entry points. MXFLOW_FUZZ_TARGET names the parser.
#include <google/protobuf/stubs/logging.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/targets.h"

namespace {

const mxflow::fuzz::Target* target = nullptr;

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("MXFLOW_FUZZ_TARGET");
  for (const mxflow::fuzz::Target& known : mxflow::fuzz::targets()) {
    if (name != nullptr && known.name == name) target = &known;
  }
  if (target == nullptr) {
    std::fputs("MXFLOW_FUZZ_TARGET must name a target; tools/checks/fuzz.sh sets it\n", stderr);
    std::exit(2);
  }
  google::protobuf::SetLogHandler(nullptr);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  mxflow::fuzz::try_file(*target, {reinterpret_cast<const char*>(data), size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  mxflow::fuzz::Random random(seed);
  std::string file(reinterpret_cast<const char*>(data), size);
  if (target->mutate == nullptr || random() % 4 == 0 || !target->mutate(file, random) || file.size() > most) {
    return LLVMFuzzerMutate(data, size, most);
  }
  std::copy(file.begin(), file.end(), data);
  return file.size();
}

#pragma GCC visibility pop
}
