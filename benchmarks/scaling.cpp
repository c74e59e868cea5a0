// Whether loading and running take time in proportion to a model's ports and nodes. Exits with 1 if not.
#include <chrono>

#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "dfp-format/dfp/writer.h"
#include "mxflow/report.h"
#include "mxflow/runtime.h"

namespace mxflow {
namespace {

constexpr int64_t kFew = 10'000;
constexpr int64_t kFactor = 8;
// Larger models miss the caches more, but a quadratic cost grows by up to kFactor times as much.
constexpr double kMostGrowth = 3 * kFactor;

const dfp::TensorType kType = dfp::TensorType::of(ElementType::kFloat32, dfp::Ints{4});

// Each input is negated into an output of its own.
std::vector<std::byte> many_ports(int64_t count) {
  ir::Graph graph;
  ir::Builder builder(graph, graph.body());
  for (int64_t port = 0; port < count; ++port) {
    graph.input_names.push_back(fmt::format("x{}", port));
    graph.output_names.push_back(fmt::format("y{}", port));
    graph.body().add_result(builder.unary(dfp::UnaryFunction::kNegate, graph.body().add_argument(kType)));
  }
  return dfp::write_bytes({{graph}});
}

std::vector<std::byte> one_concat(int64_t count) {
  ir::Graph graph;
  graph.input_names = {"x"};
  graph.output_names = {"y"};
  ir::Builder builder(graph, graph.body());
  ir::Value* x = graph.body().add_argument(kType);
  ir::Values parts;
  while (std::ssize(parts) < count) parts.push_back(builder.unary(dfp::UnaryFunction::kNegate, x));
  graph.body().add_result(builder.concat(parts));
  return dfp::write_bytes({{graph}});
}

// The least of three.
double seconds_of(const std::function<void()>& work) {
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int turn = 0; turn < 3; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    work();
    least = std::min<std::chrono::duration<double>>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

constexpr std::array kStages{"load and first frame", "later frame", "report"};

std::array<double, kStages.size()> measure(const std::vector<std::byte>& bytes) {
  const Program program = Program::from_bytes(bytes);
  const Tensor x = ir::random_tensor(kType.element, kType.sizes(), 1);
  const std::vector<TensorView> inputs(program.models()[0].inputs.size(), x.view());
  std::vector<Tensor> outputs;
  std::optional<Session> session;
  const auto load = [&] {
    session.emplace(Program::from_bytes(bytes), SessionOptions{.device = "cpu", .threads = 1}).run(inputs, outputs);
  };
  return {seconds_of(load), seconds_of([&] { session->run(inputs, outputs); }),
          seconds_of([&] { report_on(program); })};
}

bool scales(const char* name, std::vector<std::byte> (*make)(int64_t)) {
  const auto few = measure(make(kFew));
  const auto many = measure(make(kFactor * kFew));
  bool is_linear = true;
  for (size_t stage = 0; stage < kStages.size(); ++stage) {
    fmt::print("{:16} {:21} {:9.3f} ms for {}, {:9.3f} ms for {}\n", name, kStages[stage], 1e3 * few[stage], kFew,
               1e3 * many[stage], kFactor * kFew);
    is_linear &= many[stage] < kMostGrowth * few[stage] || many[stage] < 0.05;
  }
  return is_linear;
}

}  // namespace
}  // namespace mxflow

int main() try {
  const bool ports = mxflow::scales("ports", mxflow::many_ports);
  const bool concat = mxflow::scales("parts of a concat", mxflow::one_concat);
  return ports && concat ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
