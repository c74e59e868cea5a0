// Evening out the channels of layers' inputs, as in cross-layer equalisation (Nagel et al.) and SmoothQuant (Xiao et
// al.). A family is some layers, and the values that their inputs are made from without mixing or bending channels.
#include "compiler/precision/equalization.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/IntEqClasses.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/resize.h"

namespace mxflow::precision {
namespace {

// A channel that is quieter in the samples than this share of the loudest may well be louder elsewhere.
constexpr double kQuietest = 1.0 / 64;
// Even channels have less room for inputs unlike the samples, so a family is left alone unless its noise falls to this
// share.
constexpr double kMostNoiseLeft = 0.3;

// 0 unless the value is float32 with a known number of them.
int64_t channels_of(const ir::Value* value) {
  const dfp::TensorType& type = value->type();
  const bool is_known = type.has_rank() && type.rank() > 0 && type.dim(-1).is_number();
  return type.element == ElementType::kFloat32 && is_known ? type.dim(-1).number() : 0;
}

// One number, or one for each channel.
bool is_constant_list(const ir::Value* value) {
  return value->constant() != nullptr &&
         (value->type().element_count() == 1 || value->type().element_count() == channels_of(value));
}

bool resizes_channels(const ir::Node& node, const dfp::Resize& resize) {
  const int64_t rank = node.output()->type().rank();
  const dfp::Ints axes = resize.axes.empty() ? dfp::first_axes(rank) : dfp::normalize_axes(resize.axes, rank);
  const auto place = llvm::find(axes, rank - 1);
  if (place == axes.end()) return false;
  const ir::Value* scales = node.input(2);
  if (scales == nullptr) return resize.aspect_ratio != dfp::AspectRatio::kStretch;
  if (scales->constant() == nullptr) return true;
  const std::vector<double> factors = dfp::to_doubles(scales->constant()->view());
  return factors.empty() ? resize.aspect_ratio != dfp::AspectRatio::kStretch : factors[place - axes.begin()] != 1;
}

// Whether a positive factor on a channel of the first operand is one on the same channel of the result.
bool keeps_factors(const ir::Node& node) {
  if (const auto* unary = node.as<dfp::Unary>()) {
    const bool is_relu = unary->function == dfp::UnaryFunction::kClamp && unary->alpha == 0 && unary->beta == INFINITY;
    return is_relu || unary->function == dfp::UnaryFunction::kLeakyRelu;
  }
  if (const auto* resize = node.as<dfp::Resize>()) {
    return resize->coordinates != dfp::Coordinates::kTfCropAndResize && !resizes_channels(node, *resize);
  }
  if (const auto* reduce = node.as<dfp::Reduce>()) {
    const std::optional<dfp::Ints> axes = reduce->axes({node.input_facts()});
    return reduce->function == dfp::ReduceFunction::kMean && axes &&
           !llvm::is_contained(*axes, node.input(0)->type().rank() - 1);
  }
  return node.as<dfp::Pool>() || node.op().signature().is_view;
}

// The operands whose factors the node's result takes. None if it mixes or bends channels. A constant list may be added.
ir::Values carriers_of(const ir::Node& node) {
  if (node.output_count() != 1 || node.input_count() == 0 || !node.regions().empty()) return {};
  const int64_t channels = channels_of(node.output());
  const auto is_data = [](const ir::Value* input) { return input->constant() == nullptr && channels_of(input) > 0; };
  const auto is_alike = [&](const ir::Value* input) { return is_data(input) && channels_of(input) == channels; };
  ir::Values inputs = node.inputs();
  if (const auto* concat = node.as<dfp::Concat>()) {
    const int64_t rank = node.output()->type().rank();
    const bool joins_channels = dfp::normalize_axis(concat->axis, rank) == rank - 1;
    return joins_channels && llvm::all_of(inputs, is_data) ? inputs : ir::Values();
  }
  if (node.op() == dfp::Binary{dfp::BinaryFunction::kAdd}) {
    std::erase_if(inputs, is_constant_list);
    return llvm::all_of(inputs, is_alike) ? inputs : ir::Values();
  }
  return is_alike(inputs[0]) && keeps_factors(node) ? ir::Values{inputs[0]} : ir::Values();
}

// How loud each of a layer's outputs could be, as a share of the loudest, were none of its inputs idle. A channel
// that the samples merely never excite has ordinary weights, and so keeps its room.
std::vector<double> potential_of(const MeasuredLayer& layer) {
  const WeightAxes axes(*layer.node);
  const float* weights = layer.node->input(1)->constant()->elements<float>().data();
  std::vector<double> variances(axes.channels());
  for (int64_t c = 0; c < axes.channels(); ++c) variances[c] = layer.input->variance(c);
  const double least = std::reduce(variances.begin(), variances.end()) / static_cast<double>(axes.channels()) / 4;
  std::vector<double> shares(axes.outputs);
  axes.for_each([&](int64_t index, int64_t channel, int64_t output) {
    shares[output] += double{weights[index]} * weights[index] * std::max(variances[channel], least);
  });
  const double loudest = std::ranges::max(shares);
  for (double& share : shares) share = loudest > 0 ? std::sqrt(share / loudest) : 1;
  return shares;
}

// What decides a layer's noise.
class LayerNoise {
 public:
  explicit LayerNoise(const MeasuredLayer& layer)
      : axes_(*layer.node),
        input_(*layer.input),
        peaks_(axes_.inputs * axes_.outputs),
        energies_(axes_.channels()),
        loudness_(axes_.channels()),
        weight_shares_(axes_.channels()) {
    const float* weights = layer.node->input(1)->constant()->elements<float>().data();
    axes_.for_each([&](int64_t index, int64_t channel, int64_t /*output*/) {
      float& peak = peaks_[index % peaks_.size()];
      peak = std::max(peak, std::abs(weights[index]));
      energies_[channel] += double{weights[index]} * weights[index];
    });
    axes_.taps = 1;
    const std::vector<double> tops = tops_with(std::vector<double>(axes_.channels(), 1));
    axes_.for_each([&](int64_t index, int64_t channel, int64_t output) {
      if (tops[output] > 0) weight_shares_[channel] = std::max(weight_shares_[channel], peaks_[index] / tops[output]);
    });
    for (int64_t c = 0; c < axes_.channels(); ++c) loudness_[c] = std::max(-input_.low(c), input_.high(c));
    const double loudest = std::ranges::max(loudness_);
    for (double& share : loudness_) share = loudest > 0 ? share / loudest : 1;
    taps_ = static_cast<double>(WeightAxes(*layer.node).taps);
  }

  // These two are at most 1.
  double loudness(int64_t channel) const { return loudness_[channel]; }
  double weight_share(int64_t channel) const { return weight_shares_[channel]; }

  // The power of both roundings over that of the signal, were the channels divided by those numbers.
  double with(const std::vector<double>& divisors) const {
    double low = 0;
    double high = 0;
    double gain = 0;
    double signal = 0;
    std::vector<double> powers(axes_.groups);
    for (int64_t c = 0; c < axes_.channels(); ++c) {
      low = std::min(low, input_.low(c) / divisors[c]);
      high = std::max(high, input_.high(c) / divisors[c]);
      gain += energies_[c] * divisors[c] * divisors[c];
      signal += energies_[c] * input_.variance(c);
      powers[c / axes_.inputs] += input_.variance(c) / (divisors[c] * divisors[c]);
    }
    double noise = gain * std::pow((high - low) / UINT8_MAX, 2);
    const std::vector<double> tops = tops_with(divisors);
    for (int64_t output = 0; output < axes_.outputs; ++output) {
      noise += taps_ * std::pow(tops[output] / INT8_MAX, 2) * powers[axes_.channel_of(0, output) / axes_.inputs];
    }
    return signal > 0 ? noise / signal : 0;
  }

 private:
  // Each output's greatest weight.
  std::vector<double> tops_with(const std::vector<double>& divisors) const {
    std::vector<double> tops(axes_.outputs);
    axes_.for_each([&](int64_t index, int64_t channel, int64_t output) {
      tops[output] = std::max(tops[output], peaks_[index] * divisors[channel]);
    });
    return tops;
  }

  WeightAxes axes_;  // Of the peaks.
  const ChannelStatistics& input_;
  double taps_ = 1;
  std::vector<float> peaks_;  // The greatest magnitude among the taps.
  std::vector<double> energies_;
  std::vector<double> loudness_;
  std::vector<double> weight_shares_;
};

class Equalizer {
 public:
  Equalizer(ir::Graph& graph, llvm::ArrayRef<MeasuredLayer> layers) : graph_(graph), layers_(layers) {
    for (const MeasuredLayer& layer : layers) {
      add_member(layer.node->input(0));
      readers_[layer.node] = &layer;
    }
    for (ir::Node& node : llvm::reverse(graph.body().nodes())) {
      if (node.output_count() == 1 && members_.count(node.output()) > 0) join_carriers(node);
    }
    families_.compress();
    channels_.compress();
    divisors_.assign(channels_.getNumClasses(), 1);
  }

  void choose() {
    potentials_.assign(divisors_.size(), kQuietest);
    for (const auto& [value, entry] : members_) {
      const ir::Node* maker = value->producer();
      if (carrying_.contains(maker)) continue;
      while (maker != nullptr &&
             (maker->as<dfp::Unary>() || (maker->as<dfp::Binary>() && is_constant_list(maker->input(1))))) {
        maker = maker->input(0)->producer();
      }
      const MeasuredLayer* source = readers_.lookup(maker);
      if (source == nullptr || channels_of(maker->output()) != channels_of(value)) continue;
      for (int64_t c = 0; const double share : potential_of(*source)) {
        double& potential = potentials_[variable_of(value, c++)];
        potential = std::max(potential, share);
      }
    }
    std::vector<std::vector<MeasuredLayer>> by_family(families_.getNumClasses());
    for (const MeasuredLayer& layer : layers_)
      by_family[families_[member(layer.node->input(0)).number]].push_back(layer);
    for (const std::vector<MeasuredLayer>& family : by_family) choose_for(family);
  }

  void apply() {
    for (const MeasuredLayer& layer : layers_) {
      const std::vector<double> factors = divisors_of(layer.node->input(0));
      if (!are_ones(factors)) scale_weights(*layer.node, [&](int64_t channel, int64_t) { return factors[channel]; });
    }
    for (const auto& [value, entry] : members_) divide(value);
  }

 private:
  struct Member {
    unsigned number;
    unsigned first_channel;
  };

  static bool are_ones(const std::vector<double>& factors) {
    return llvm::all_of(factors, [](double factor) { return factor == 1; });
  }

  const Member& member(ir::Value* value) const { return members_.find(value)->second; }

  Member add_member(ir::Value* value) {
    if (members_.insert({value, {static_cast<unsigned>(members_.size()), channel_count_}}).second) {
      families_.grow(members_.size());
      channels_.grow(channel_count_ += channels_of(value));
    }
    return member(value);
  }

  void join_carriers(const ir::Node& node) {
    const Member result = member(node.output());
    unsigned offset = 0;
    for (ir::Value* carrier : carriers_of(node)) {
      carrying_.insert(&node);
      const Member operand = add_member(carrier);
      families_.join(result.number, operand.number);
      for (unsigned c = 0; c < channels_of(carrier); ++c) {
        channels_.join(result.first_channel + offset + c, operand.first_channel + c);
      }
      if (node.as<dfp::Concat>()) offset += channels_of(carrier);
    }
  }

  unsigned variable_of(ir::Value* value, int64_t channel) const {
    return channels_[member(value).first_channel + channel];
  }

  std::vector<double> divisors_of(ir::Value* value) const {
    std::vector<double> divisors(channels_of(value));
    for (int64_t c = 0; c < std::ssize(divisors); ++c) divisors[c] = divisors_[variable_of(value, c)];
    return divisors;
  }

  // A divisor is a power of the channel's loudness over a power of its weights' share, and the powers are tried.
  void choose_for(const std::vector<MeasuredLayer>& family) {
    dfp::LimitScope::check_time();
    std::vector<LayerNoise> noises;
    llvm::DenseMap<unsigned, std::pair<double, double>> shares;
    for (const MeasuredLayer& layer : family) {
      const LayerNoise& noise = noises.emplace_back(layer);
      for (int64_t c = 0; c < channels_of(layer.node->input(0)); ++c) {
        const unsigned variable = variable_of(layer.node->input(0), c);
        auto& [loudness, weight_share] = shares[variable];
        loudness = std::max({loudness, noise.loudness(c), potentials_[variable]});
        weight_share = std::max({weight_share, noise.weight_share(c), kQuietest});
      }
    }
    const auto noise_with = [&](std::pair<double, double> powers) {
      for (const auto& [variable, share] : shares) {
        divisors_[variable] =
            std::exp2(std::rint(powers.first * std::log2(share.first) - powers.second * std::log2(share.second)));
      }
      double sum = 0;
      for (size_t i = 0; i < family.size(); ++i) sum += noises[i].with(divisors_of(family[i].node->input(0)));
      return sum;
    };
    std::pair<double, double> best{0, 0};
    double least = kMostNoiseLeft * noise_with(best);
    for (const double of_loudness : {0.0, 0.25, 0.5, 0.75}) {
      for (const double of_weights : {0.0, 0.25, 0.5, 0.75}) {
        const double noise = noise_with({of_loudness, of_weights});
        if (noise < least) std::tie(least, best) = std::pair(noise, std::pair(of_loudness, of_weights));
      }
    }
    noise_with(best);
  }

  template <class Factor>
  void scale_weights(ir::Node& layer, const Factor& factor_of) {
    ir::Value* old = layer.input(1);
    Tensor weights(old->constant()->view());
    float* elements = weights.elements<float>().data();
    WeightAxes(layer).for_each([&](int64_t index, int64_t channel, int64_t output) {
      elements[index] *= static_cast<float>(factor_of(channel, output));
    });
    layer.set_input(1, graph_.add_constant(dfp::share(std::move(weights))));
    ir::release_if_unused(old);
  }

  ir::Value* list_of(const std::vector<double>& values, const dfp::Ints& shape) {
    return graph_.add_constant(dfp::share(dfp::tensor_from_doubles(ElementType::kFloat32, shape, values)));
  }

  void scale_list(ir::Node& node, size_t index, const std::vector<double>& factors) {
    std::vector<double> values = dfp::to_doubles(node.input(index)->constant()->view());
    values.resize(factors.size(), values[0]);
    for (size_t c = 0; c < values.size(); ++c) values[c] *= factors[c];
    dfp::Ints shape(std::max<int64_t>(node.input(index)->type().rank(), 1), 1);
    shape.back() = std::ssize(values);
    node.set_input(index, list_of(values, shape));
  }

  // Whether the node's own constants could take the factors.
  bool scale_result(ir::Node& node, const std::vector<double>& factors) {
    if (carrying_.contains(&node)) {
      for (size_t index = 0; index < node.input_count() && node.as<dfp::Binary>(); ++index) {
        if (node.input(index)->constant() != nullptr) scale_list(node, index, factors);
      }
      return true;
    }
    if (readers_.count(&node) == 0) return false;
    scale_weights(node, [&](int64_t, int64_t output) { return factors[output]; });
    if (node.input(2) != nullptr) scale_list(node, 2, factors);
    return true;
  }

  // The family reads the divided value, and all else the value as it was.
  void divide(ir::Value* value) {
    const std::vector<double> divisors = divisors_of(value);
    if (are_ones(divisors)) return;
    std::vector<double> factors = divisors;
    for (double& factor : factors) factor = 1 / factor;
    ir::Node* maker = value->producer();
    const bool comes_divided = maker != nullptr && scale_result(*maker, factors);
    std::vector<ir::Use*> others;  // Those that need it the other way.
    for (const ir::Use& use : value->uses()) {
      const bool is_in_family = carrying_.contains(use.user()) || readers_.count(use.user()) > 0;
      if (is_in_family != comes_divided) others.push_back(const_cast<ir::Use*>(&use));
    }
    if (others.empty()) return;
    ir::Value* list = list_of(comes_divided ? divisors : factors, {std::ssize(factors)});
    ir::Node* next = maker != nullptr ? maker->next() : &graph_.body().nodes().front();
    ir::Value* other =
        (next != nullptr ? ir::Builder(graph_, *next) : ir::Builder(graph_, graph_.body())).times(value, list);
    other->producer()->origins.clear();
    for (ir::Use* use : others) use->set(other);
  }

  ir::Graph& graph_;
  llvm::ArrayRef<MeasuredLayer> layers_;
  llvm::DenseMap<const ir::Node*, const MeasuredLayer*> readers_;
  llvm::DenseSet<const ir::Node*> carrying_;
  llvm::MapVector<ir::Value*, Member> members_;
  unsigned channel_count_ = 0;
  llvm::IntEqClasses families_;
  llvm::IntEqClasses channels_;   // Those of one class share a divisor.
  std::vector<double> divisors_;  // These two are for each class.
  std::vector<double> potentials_;
};

}  // namespace

void equalize(ir::Graph& graph, llvm::ArrayRef<MeasuredLayer> layers) {
  std::vector<MeasuredLayer> sound;
  llvm::copy_if(layers, std::back_inserter(sound), [](const MeasuredLayer& layer) {
    const ir::Value* bias = layer.node->input(2);
    return layer.input->is_sound() && channels_of(layer.node->input(0)) > 0 &&
           (bias == nullptr || bias->constant() != nullptr);
  });
  Equalizer equalizer(graph, sound);
  equalizer.choose();
  equalizer.apply();
}

}  // namespace mxflow::precision
