// Whether memory, threads and file descriptors stay flat over many frames, shapes and loads. Exits with 1 if not.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "compiler/ir/text.h"
#include "dfp-format/dfp/writer.h"
#include "mxflow/runtime.h"

namespace mxflow {
namespace {

constexpr const char* kModel = R"(graph (%x: float32[1,?0,16]) {
  %w = constant float32[3,16,16] random 1
  %c = conv(%x, %w) {padding = same_upper}
  %y = softmax(%c)
  yield %y
})";

// The allocator's own unevenness.
constexpr int64_t kSlackKib = 1024;

struct Usage {
  int64_t kib = 0;
  int64_t threads = 0;
  int64_t descriptors = 0;
};

Usage measure() {
  const auto entries = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {pages * sysconf(_SC_PAGESIZE) / 1024, entries("/proc/self/task"), entries("/proc/self/fd")};
}

// Compares the usage after a tenth of the steps with that after all.
bool stays_flat(const char* name, int64_t steps, const std::function<void(int64_t)>& step) {
  Usage early;
  for (int64_t index = 0; index < steps; ++index) {
    if (index == steps / 10) early = measure();
    step(index);
  }
  const Usage late = measure();
  fmt::print("{:>7} {:7} {} to {} KiB, {} to {} threads, {} to {} descriptors\n", steps, name, early.kib, late.kib,
             early.threads, late.threads, early.descriptors, late.descriptors);
  return late.kib <= early.kib + kSlackKib && late.threads <= early.threads && late.descriptors <= early.descriptors;
}

bool soak(const std::string& path, const std::string& device) {
  constexpr int64_t kShapes = 10'000;
  dfp::write_file({{*ir::parse(kModel)[0]}}, path);
  const SessionOptions options{.device = device, .threads = 2};
  const Tensor input = ir::random_tensor(ElementType::kFloat32, {1, kShapes, 16}, 1);
  std::vector<Tensor> outputs;
  const auto run = [&](Session& session, int64_t length) {
    const dfp::Ints shape{1, length, 16};
    session.run(std::array{TensorView{input.type(), shape, input.bytes().data()}}, outputs);
  };
  Session session(Program::load(path), options);
  const bool frames = stays_flat("frames", 1'000'000, [&](int64_t /*index*/) { run(session, 8); });
  // The longest comes first, since an arena rightly grows to the largest frame.
  const bool shapes = stays_flat("shapes", kShapes, [&](int64_t index) { run(session, kShapes - index); });
  const bool loads = stays_flat("loads", 1000, [&](int64_t /*index*/) {
    Session other(Program::load(path), options);
    run(other, 500);
  });
  return frames && shapes && loads;
}

}  // namespace
}  // namespace mxflow

// The argument is a device, by default cpu.
int main(int argc, char** argv) try {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("mxflow-soak-{}.dfp", getpid());
  const bool is_flat = mxflow::soak(path, argc > 1 ? argv[1] : "cpu");
  std::filesystem::remove(path);
  return is_flat ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
