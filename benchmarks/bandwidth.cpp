// One row times a matrix that is larger than the caches, in each format of weights, beside plain reading of memory.
#include <fmt/format.h>

#include <chrono>

#include "compiler/ir/text.h"
#include "dfp-format/graph/costs.h"
#include "dfp-format/platform/machine.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/engine/threads/thread_pool.h"
#include "tests/support/formats.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr int64_t kBytes = int64_t{1} << 30;
constexpr int64_t kDepth = 4096;
constexpr int64_t kColumns = 4096;
constexpr int kRounds = 15;

template <class Run>
double seconds_of(const Run& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Touches one word of each cache line, and asks for the lines well ahead.
void read_lines(std::span<const uint64_t> words, ThreadPool& pool, int threads) {
  constexpr int64_t kLine = 8;
  constexpr int64_t kAhead = 48 * kLine;
  pool.for_each(threads, [&](int64_t task, int) {
    const Range part = part_of(std::ssize(words) - kAhead, threads, task);
    uint64_t sum = 0;
    for (int64_t i = part.begin; i < part.end; i += kLine) {
      __builtin_prefetch(&words[i + kAhead]);
      sum += words[i];
    }
    asm volatile("" : : "r"(sum));
  });
}

// As many products as fill kBytes, each with constants of its own.
ir::Graph many_products(const WeightFormat& format, const Tensor& matrix) {
  const Encoded encoded = format.encode(matrix);
  ir::Graph graph;
  graph.input_names = {"x"};
  ir::Value* x = graph.body().add_argument({encoded.activations, dfp::Dims{1, kDepth}});
  while (ir::weight_bytes_of(graph) < kBytes) {
    graph.body().add_result(test::add_product(graph, encoded, x));
    graph.output_names.push_back(fmt::format("y{}", graph.output_names.size()));
  }
  return graph;
}

void measure(std::string_view only) {
  const int threads = platform::available_processors();
  ThreadPool pool(threads);
  Tensor memory(ElementType::kUint64, dfp::Ints{kBytes / 8});
  std::ranges::fill(memory.elements<uint64_t>(), 1);
  const Tensor matrix = ir::random_tensor(ElementType::kFloat32, {kDepth, kColumns}, 1);
  fmt::print("{} on {} threads, in GB/s\n{:16} {:>8} {:>8} {:>6}\n", name_of(chosen_isa()), threads, "format",
             "product", "reading", "share");
  for (const WeightFormat* format : test::all_formats()) {
    if (!format->name.starts_with(only)) continue;
    const ir::Graph graph = many_products(*format, matrix);
    const auto device = make_device(chosen_isa(), false, level2_cache_bytes(), Arithmetic::kIntegers);
    const auto stream = std::move(device->prepare(graph)->open_streams(1, threads)[0]);
    const Tensor x = ir::random_tensor(graph.body().arguments()[0]->type().element, {1, kDepth}, 2);
    std::vector<Tensor> outputs;
    std::vector<double> product;
    std::vector<double> reading;
    for (int round = 0; round < kRounds; ++round) {
      reading.push_back(kBytes / seconds_of([&] { read_lines(memory.elements<uint64_t>(), pool, threads); }));
      product.push_back(static_cast<double>(ir::weight_bytes_of(graph)) /
                        seconds_of([&] { stream->run(std::array{x.view()}, outputs); }));
    }
    fmt::print("{:16} {:8.1f} {:8.1f} {:5.0f}%\n", format->name, median_of(product) / 1e9, median_of(reading) / 1e9,
               100 * median_of(product) / median_of(reading));
  }
}

}  // namespace
}  // namespace mxflow::runtime::cpu

// An argument picks the formats whose names start with it.
int main(int count, char** arguments) { mxflow::runtime::cpu::measure(count > 1 ? arguments[1] : ""); }
