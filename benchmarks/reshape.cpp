// What a frame pays for a shape that is new to its stream.
#include <algorithm>
#include <chrono>
#include <functional>
#include <numeric>
#include <random>

#include "dfp-format/core/elements.h"
#include "mxflow/runtime.h"

namespace mxflow {
namespace {

constexpr const char* kUsage = R"(Usage: mxflow_reshape PROGRAM.dfp [--decode]

The program's first axes are its batch, of 1. Without --decode, every other open size takes the lengths 8 to 32, and a
frame of a length that its stream has never seen is timed against the next frame of that length, and against a later one
that follows other lengths. With it, the open sizes of inputs named "past*" grow by one from 256, "attention_mask" is
one longer, and only the reshaping is timed.)";

template <class Body>
double milliseconds_of(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Ones, with the open sizes that `length_of` gives for a port's name.
class Inputs {
 public:
  Inputs(const ModelInfo& model, const std::function<int64_t(const std::string&)>& length_of) {
    for (const Port& port : model.inputs) {
      dfp::Ints shape;
      for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
        shape.push_back(dimension.size.value_or(shape.empty() ? 1 : length_of(port.name)));
      }
      const std::vector<double> ones(byte_size(ElementType::kUint8, shape), 1);
      tensors_.push_back(dfp::tensor_from_doubles(port.type, shape, ones));
    }
    for (const Tensor& tensor : tensors_) views.push_back(tensor.view());
  }

  std::vector<TensorView> views;

 private:
  std::vector<Tensor> tensors_;
};

void time_lengths(const Program& program) {
  constexpr int kRounds = 41;
  constexpr int64_t kShortest = 8;
  std::vector<int64_t> lengths(25);
  std::iota(lengths.begin(), lengths.end(), kShortest);
  using Times = std::vector<std::vector<double>>;  // By length, and then by round.
  Times unseen(lengths.size());
  Times repeated(lengths.size());
  Times later(lengths.size());
  const Session keeps_weights(program, {.device = "cpu"});
  std::mt19937 random(1);
  for (int round = 0; round < kRounds; ++round) {
    Session session(program, {.device = "cpu"});
    std::vector<Tensor> outputs;
    const Inputs longer(session.model(), [](const std::string&) { return 40; });
    for (int turn = 0; turn < 3; ++turn) session.run(longer.views, outputs);
    for (const std::vector<Times*>& frames : {std::vector{&unseen, &repeated}, std::vector{&later}}) {
      std::ranges::shuffle(lengths, random);
      for (const int64_t length : lengths) {
        const Inputs inputs(session.model(), [&](const std::string&) { return length; });
        for (Times* times : frames) {
          (*times)[length - kShortest].push_back(milliseconds_of([&] { session.run(inputs.views, outputs); }));
        }
      }
    }
  }
  for (const auto& [seen, when] : {std::pair(&repeated, "just before"), std::pair(&later, "earlier")}) {
    std::vector<double> costs;
    for (size_t index = 0; index < lengths.size(); ++index) {
      std::vector<double> ratios(kRounds);
      std::ranges::transform(unseen[index], (*seen)[index], ratios.begin(), std::divides());
      costs.push_back(100 * (median_of(ratios) - 1));
    }
    fmt::print("against a length seen {}, a new one costs {:+.1f}% in the median, and {:+.1f}% at most\n", when,
               median_of(costs), std::ranges::max(costs));
  }
  fmt::print("a repeated frame takes {:.2f} to {:.2f} ms\n", median_of(repeated.front()), median_of(repeated.back()));
}

// Each frame is run too, so that the caches are as cold as a real token finds them.
void time_decoding(const Program& program) {
  constexpr int64_t kContext = 256;
  Session session(program, {.device = "cpu"});
  std::vector<Tensor> outputs;
  std::vector<double> reshapes;
  std::vector<double> frames;
  for (int64_t past = kContext; past < kContext + 100; ++past) {
    const Inputs inputs(session.model(), [&](const std::string& name) {
      return name.starts_with("past") ? past : name == "attention_mask" ? past + 1 : 1;
    });
    reshapes.push_back(milliseconds_of([&] { session.stream(0).prepare(inputs.views); }));
    frames.push_back(milliseconds_of([&] { session.run(inputs.views, outputs); }));
  }
  fmt::print("reshaping for the next token takes {:.3f} ms in the median, and running it {:.2f} ms\n",
             median_of(reshapes), median_of(frames));
}

}  // namespace
}  // namespace mxflow

int main(int count, char** arguments) try {
  const bool decodes = count == 3 && arguments[2] == std::string_view("--decode");
  if (count != 2 && !decodes) {
    std::fprintf(stderr, "%s\n", mxflow::kUsage);
    return 2;
  }
  (decodes ? mxflow::time_decoding : mxflow::time_lengths)(mxflow::Program::load(arguments[1]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
