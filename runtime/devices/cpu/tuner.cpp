// Choosing each layer's method by timing whole frames.
//
// For each method, the model with the best choices so far races one whose layers all take that method. The frames are
// cut wherever both start a kernel at the same node, and the stretches between those cuts are compared.
#include "runtime/devices/cpu/tuner.h"

#include <algorithm>
#include <random>
#include <set>

#include "dfp-format/core/elements.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/platform/machine.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/cpu/weights/methods.h"
#include "runtime/engine/plan/schedule.h"

namespace mxflow::runtime::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// A race takes at least this long, and then between so many rounds.
constexpr std::chrono::seconds kRaceTime{1};
constexpr int kFewestRounds = 9;
constexpr int kMostRounds = 99;
// Smaller gains are lost in the noise.
constexpr double kLeastGain = 1.03;

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::vector<Tensor> make_inputs(const ir::Graph& model) {
  std::vector<Tensor> inputs;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the values only need to be ordinary.
  for (const ir::Value* argument : model.body().arguments()) {
    dfp::TensorType type = argument->type();
    if (type.has_rank() && type.rank() > 0 && !type.dim(0).is_number()) (*type.shape)[0] = 1;
    if (!type.is_static()) {
      invalid("input {} has open sizes, as {}: give its shape", quote(model.input_names[inputs.size()]),
              dfp::to_string(argument->type()));
    }
    std::vector<double> values(type.element_count());
    // Zeros would mask every token, or divide by zero.
    for (double& value : values)
      value = dfp::is_float(type.element) ? std::uniform_real_distribution<double>()(random) : 1;
    inputs.push_back(dfp::tensor_from_doubles(type.element, type.sizes(), values));
  }
  return inputs;
}

// A model with some choices, and the times of its kernels.
class Runner {
 public:
  Runner(ir::Graph model, ir::Tuning tuning, const Device& device, int threads, const std::vector<Tensor>& inputs) {
    model.tuning = std::move(tuning);
    const std::unique_ptr<Executable> executable = device.prepare(model);
    schedule_ = executable->schedule();
    stream_ = std::move(executable->open_streams(1, threads)[0]);
    for (const Tensor& input : inputs) inputs_.push_back(input.view());
    stream_->observe([this](const LayerRun& run) {
      Step& step = steps_[run.id];
      if (step.kernel.empty()) step.kernel = run.layer.kernel;
      step.seconds.resize(rounds_ + 1);
      step.seconds.back() += std::chrono::duration<double>(run.end - run.start).count();
    });
    warm_up();
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  // By LayerRun::id: the keys of the layers that could take the method.
  std::map<size_t, std::string> layers_for(Method method) const {
    std::map<size_t, std::string> layers;
    for (const Instruction& node : schedule_->body().instructions) {
      if (node.inputs.size() < 2 || node.inputs[1] == kNoValue || !schedule_->is_constant(node.inputs[1])) continue;
      const dfp::TensorType& weights = schedule_->type_of(node.inputs[1]);
      std::string key = layer_key(node.op, schedule_->type_of(node.inputs[0]), weights);
      const auto* conv = node.op.as<dfp::Conv>();
      const bool is_depthwise = conv != nullptr && conv->groups > 1 && weights.dim(-2) == dfp::Dim(1);
      if (!key.empty() && is_depthwise == (method >= Method::kApart)) layers[node.id] = std::move(key);
    }
    return layers;
  }

  // The first frame takes the caches back from the other runner, whose threads stop spinning meanwhile.
  void run_round() {
    warm_up();
    stream_->run(inputs_, outputs_);
    ++rounds_;
  }

  void forget_rounds() {
    for (auto& [id, step] : steps_) step.seconds.clear();
    rounds_ = 0;
  }

  std::vector<size_t> starts() const {
    std::vector<size_t> ids;
    ids.reserve(steps_.size());
    for (const auto& [id, step] : steps_) ids.push_back(id);
    return ids;
  }

  // These two are of the kernels that start at the ids from `begin` to before `end`.
  std::string kernels(size_t begin = 0, size_t end = SIZE_MAX) const {
    std::string names;
    for (auto step = steps_.lower_bound(begin); step != steps_.lower_bound(end); ++step)
      names += step->second.kernel + '\n';
    return names;
  }
  std::vector<double> seconds(size_t begin = 0, size_t end = SIZE_MAX) const {
    std::vector<double> sums(rounds_);
    for (auto step = steps_.lower_bound(begin); step != steps_.lower_bound(end); ++step) {
      const std::vector<double>& own = step->second.seconds;
      for (size_t round = 0; round < std::min(own.size(), rounds_); ++round) sums[round] += own[round];
    }
    return sums;
  }

 private:
  struct Step {
    std::string kernel;
    std::vector<double> seconds;  // By round.
  };

  void warm_up() {
    stream_->run(inputs_, outputs_);
    for (auto& [id, step] : steps_) step.seconds.resize(rounds_);
  }

  std::shared_ptr<const Schedule> schedule_;
  std::unique_ptr<Stream> stream_;
  std::vector<TensorView> inputs_;
  std::vector<Tensor> outputs_;
  std::map<size_t, Step> steps_;
  size_t rounds_ = 0;
};

void race(Runner& first, Runner& second) {
  first.forget_rounds();
  second.forget_rounds();
  const Clock::time_point end = Clock::now() + kRaceTime;
  for (int round = 0; round < kFewestRounds || (round < kMostRounds && Clock::now() < end); ++round) {
    dfp::LimitScope::check_time();
    first.run_round();
    second.run_round();
  }
}

// The machine's speed drifts, so the times are compared round by round.
double speed_up(std::vector<double> before, const std::vector<double>& after) {
  for (size_t round = 0; round < before.size(); ++round)
    before[round] = after[round] > 0 ? before[round] / after[round] : 1;
  return median(std::move(before));
}

// The keys of the layers in whose stretches the rival was faster.
std::vector<std::string> find_winners(const Runner& best, const Runner& rival,
                                      const std::map<size_t, std::string>& layers) {
  std::vector<size_t> cuts;
  std::ranges::set_intersection(best.starts(), rival.starts(), std::back_inserter(cuts));
  cuts.push_back(SIZE_MAX);
  struct Times {
    double best = 0;
    double rival = 0;
  };
  std::map<std::string, Times> times;
  size_t begin = 0;
  for (const size_t end : cuts) {
    if (best.kernels(begin, end) != rival.kernels(begin, end)) {
      const std::vector<double> seconds = best.seconds(begin, end);
      for (auto layer = layers.lower_bound(begin); layer != layers.lower_bound(end); ++layer) {
        times[layer->second].best += median(seconds);
        times[layer->second].rival += median(seconds) / speed_up(seconds, rival.seconds(begin, end));
      }
    }
    begin = end;
  }
  std::vector<std::string> winners;
  for (const auto& [key, time] : times) {
    if (time.rival * kLeastGain < time.best) winners.push_back(key);
  }
  return winners;
}

}  // namespace

Tuned tune(const ir::Graph& model, const Device& device, const std::string& cpu, int threads) {
  const std::vector<Tensor> inputs = make_inputs(model);
  ir::Tuning tuning{cpu};
  std::optional<Runner> best(std::in_place, model, tuning, device, threads, inputs);
  for (size_t index = 1; index < kMethodNames.size(); ++index) {
    const std::map<size_t, std::string> layers = best->layers_for(static_cast<Method>(index));
    if (layers.empty()) continue;
    ir::Tuning trial = tuning;
    for (const auto& [id, key] : layers) trial.methods[key] = kMethodNames[index];
    std::optional<Runner> rival(std::in_place, model, std::move(trial), device, threads, inputs);
    if (rival->kernels() == best->kernels()) continue;
    race(*best, *rival);
    const std::vector<std::string> winners = find_winners(*best, *rival, layers);
    rival.reset();
    for (const std::string& key : winners) tuning.methods[key] = kMethodNames[index];
    if (!winners.empty()) best.emplace(model, tuning, device, threads, inputs);
  }
  if (tuning.methods.empty()) return {};
  Runner estimated(model, {}, device, threads, inputs);
  race(estimated, *best);
  const double gain = speed_up(estimated.seconds(), best->seconds());
  return gain > 1 ? Tuned{std::move(tuning), gain} : Tuned();
}

Tuned tune(const ir::Graph& model) {
  const Isa isa = chosen_isa();
  return tune(model, *make_device(isa), cpu_key(isa, level2_cache_bytes()), platform::available_processors());
}

}  // namespace mxflow::runtime::cpu
