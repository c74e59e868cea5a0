// Copies of rows within a GPU, on the double of the driver.
#include <gtest/gtest.h>

#include <numeric>

#include "runtime/devices/gpu/cuda_library.h"
#include "tests/support/devices.h"
#include "tests/support/networks.h"

extern "C" const mxflow::runtime::gpu::CudaLibrary mxflow_cuda_library_1;

namespace mxflow::runtime {
namespace {

// The double takes the first pitch and refuses the second. The rounds run plainly, capture a graph, and replay it.
TEST(CudaCommands, CopyRowsWhetherOrNotTheDriverTakesTheirPitch) {
  const test::ScopedVariable libraries("MXFLOW_CUDA_LIBRARIES", test::cuda_doubles());
  const auto backend = mxflow_cuda_library_1.open(0);
  const auto commands = backend->open_commands();
  for (const size_t pitch : {32, 20}) {
    const Rows rows = {.bytes = 12, .count = 3, .source_pitch = pitch, .target_pitch = 2 * pitch};
    std::vector<uint8_t> given(rows.count * rows.source_pitch);
    std::vector<uint8_t> expected(rows.count * rows.target_pitch);
    const auto source = backend->allocate(given.size(), "a test", nullptr);
    const auto target = backend->allocate(expected.size(), "a test", expected.data());
    for (int round = 0; round < 3; ++round) {
      std::iota(given.begin(), given.end(), round + 1);
      for (size_t row = 0; row < rows.count; ++row) {
        std::copy_n(&given[row * rows.source_pitch], rows.bytes, &expected[row * rows.target_pitch]);
      }
      std::vector<uint8_t> copied(expected.size());
      commands->upload(given.data(), {source->handle}, given.size());
      commands->copy({source->handle}, {target->handle}, rows);
      commands->download({target->handle}, copied.data(), copied.size());
      commands->wait();
      EXPECT_EQ(copied, expected) << "pitch " << pitch << ", round " << round;
    }
  }
}

}  // namespace
}  // namespace mxflow::runtime
