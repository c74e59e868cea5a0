// The opencl device's matrix product beside CLBlast's SGEMM, on the shapes of ResNet-50 and of a MiniLM encoder.
//
//   mxflow_opencl_gemm [DEVICE_NUMBER [ROUNDS]]
#include "runtime/devices/gpu/opencl/commands.h"
// After that, which picks the OpenCL version.
#include <clblast_c.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/gpu/command_queue.h"
#include "runtime/devices/gpu/opencl/tuning.h"
#include "runtime/devices/gpu/operators.h"

namespace mxflow::runtime::opencl {
namespace {

struct Shape {
  const char* model;
  int64_t m;
  int64_t k;
  int64_t n;
};

// A convolution counts as the product of its output pixels, its window and its output channels.
constexpr auto kShapes =
    std::to_array<Shape>({{"resnet50", 12544, 147, 64}, {"resnet50", 3136, 64, 64},   {"resnet50", 3136, 576, 64},
                          {"resnet50", 3136, 64, 256},  {"resnet50", 3136, 256, 64},  {"resnet50", 3136, 256, 128},
                          {"resnet50", 784, 1152, 128}, {"resnet50", 784, 128, 512},  {"resnet50", 784, 256, 512},
                          {"resnet50", 784, 512, 128},  {"resnet50", 784, 512, 256},  {"resnet50", 196, 2304, 256},
                          {"resnet50", 196, 256, 1024}, {"resnet50", 196, 512, 1024}, {"resnet50", 196, 1024, 256},
                          {"resnet50", 196, 1024, 512}, {"resnet50", 49, 4608, 512},  {"resnet50", 49, 512, 2048},
                          {"resnet50", 49, 1024, 2048}, {"resnet50", 49, 2048, 512},  {"resnet50", 1, 2048, 1000},
                          {"encoder", 128, 384, 384},   {"encoder", 128, 384, 1536},  {"encoder", 128, 1536, 384},
                          {"encoder", 128, 32, 128},    {"encoder", 128, 128, 32}});

std::vector<float> random_floats(int64_t count) {
  std::mt19937 random(count);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

dfp::Fact matrix(int64_t rows, int64_t columns) {
  return {dfp::TensorType::of(ElementType::kFloat32, dfp::Ints{rows, columns})};
}

using Buffer = std::unique_ptr<RemoteBuffer>;
RemotePlace place_of(const Buffer& buffer) { return {buffer->handle, 0, buffer->bytes}; }
cl_mem handle_of(const Buffer& buffer) { return static_cast<cl_mem>(buffer->handle); }

// The median seconds of mxflow and of CLBlast, by the wall clock and in alternating runs. Their results must agree.
std::array<double, 2> race(const gpu::Programs& programs, const Shape& shape, int rounds) {
  const int64_t m = shape.m;
  const int64_t k = shape.k;
  const int64_t n = shape.n;
  const Buffer a = programs.backend.allocate(m * k * sizeof(float), "matrices", random_floats(m * k).data());
  const Buffer b = programs.backend.allocate(k * n * sizeof(float), "matrices", random_floats(k * n).data());
  const Buffer c = programs.backend.allocate(m * n * sizeof(float), "matrices", nullptr);
  const dfp::Op op = dfp::MatMul();
  const std::array facts{matrix(m, k), matrix(k, n), matrix(m, n)};
  const Call call{&op, {&facts[0], &facts[1]}, {&facts[2]}};
  const RemoteKernel product = gpu::make_matmul({&call, 1}, {programs}).value();
  gpu::CommandQueue queue(programs.backend);
  cl_command_queue handle = static_cast<Commands&>(queue.commands()).handle();
  const std::array<std::function<void()>, 2> engines{
      [&] { product.enqueue(queue, {std::array{place_of(a), place_of(b)}, std::array{place_of(c)}}); },
      [&] {
        check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k, 1, handle_of(a), 0,
                           k, handle_of(b), 0, n, 0, handle_of(c), 0, n, &handle, nullptr),
              "run CLBlast");
      }};

  std::array results{std::vector<float>(m * n), std::vector<float>(m * n)};
  for (size_t engine = 0; engine < engines.size(); ++engine) {
    queue.upload(results[engine].data(), place_of(c));
    engines[engine]();
    queue.download(place_of(c), results[engine].data());
    queue.wait();
  }
  if (!std::ranges::equal(results[0], results[1], [](float x, float y) { return std::abs(x - y) < 1e-3; }))
    fail(ErrorKind::kInternal, "the results differ");

  std::array<std::vector<double>, 2> seconds;
  for (int run = 0; run < 2 * rounds; ++run) {
    const auto start = std::chrono::steady_clock::now();
    engines[run % 2]();
    queue.drain();
    seconds[run % 2].push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  for (std::vector<double>& times : seconds) std::ranges::sort(times);
  return {seconds[0][rounds / 2], seconds[1][rounds / 2]};
}

void run(size_t device, int rounds) {
  const Context context(all_hardware().at(device));
  gpu::Programs programs(context, tune(context));
  programs.build_all();
  fmt::print("{} ({}), GFLOP/s\n{:9} {:>5} {:>5} {:>5} {:>8} {:>8} {:>6}\n", context.hardware().name,
             context.hardware().kind, "model", "m", "k", "n", "mxflow", "CLBlast", "ratio");
  double logarithms = 0;
  double worst = INFINITY;
  for (const Shape& shape : kShapes) {
    const auto [ours, theirs] = race(programs, shape, rounds);
    const double gflop = 2e-9 * static_cast<double>(shape.m * shape.k * shape.n);
    fmt::print("{:9} {:5} {:5} {:5} {:8.1f} {:8.1f} {:6.2f}\n", shape.model, shape.m, shape.k, shape.n, gflop / ours,
               gflop / theirs, theirs / ours);
    logarithms += std::log(theirs / ours);
    worst = std::min(worst, theirs / ours);
  }
  fmt::print("geometric mean {:.2f}, worst {:.2f}\n", std::exp(logarithms / kShapes.size()), worst);
}

}  // namespace
}  // namespace mxflow::runtime::opencl

int main(int argc, char** argv) try {
  mxflow::runtime::opencl::run(argc > 1 ? std::stoul(argv[1]) : 0, argc > 2 ? std::max(std::stoi(argv[2]), 1) : 15);
} catch (const std::exception& error) {
  std::fputs(fmt::format("error: {}\n", error.what()).c_str(), stderr);
  return 1;
}
