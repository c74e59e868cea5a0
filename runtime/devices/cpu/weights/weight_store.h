// One model's packed weights. Nodes that share a constant share its packed form.
#pragma once

#include <map>

#include "dfp-format/graph/graph.h"
#include "runtime/devices/cpu/microkernels/integer_kernels.h"
#include "runtime/devices/cpu/microkernels/narrow_kernels.h"
#include "runtime/devices/cpu/microkernels/pair_kernels.h"
#include "runtime/devices/cpu/weights/methods.h"
#include "runtime/devices/cpu/weights/node_weights.h"

namespace mxflow::runtime::cpu {

class WeightStore {
 public:
  using Constants = std::vector<const ir::Value*>;

  explicit WeightStore(Isa isa, bool may_pair = false)
      : kernels(kernels_for(isa)),
        integer_kernels(integer_kernels_for(isa)),
        narrow_kernels(narrow_kernels_for(isa)),
        pair_kernels(may_pair ? pair_kernels_for(isa) : nullptr) {}

  // As those of WeightMemory.
  void use_cache(cache::Cache& cache, const std::string& key);
  void finish();

  Method method_of(const ir::Node& node) const {
    return methods.of(node.op(), node.input(0)->type(), node.input(1)->type());
  }

  // A constant as it is. With a cache, processes share a large one.
  dfp::TensorPtr plain(const ir::Value& constant);

  // `layout` is as in Packed.
  const NodeWeights* floats(const ir::Value& weights, const WeightShape& shape, const std::optional<Tiling>& tiling,
                            uint32_t layout) {
    std::unique_ptr<NodeWeights>& packed = floats_[{&weights, shape, tiling, layout}];
    if (!packed) {
      packed = std::make_unique<NodeWeights>(weights, shape, tiling, kernels, memory_, apart_);
      packed->layout = layout;
    }
    return packed.get();
  }

  // The same for a convolution's weights that are packed already, as `plain`.
  const NodeWeights* narrow(const NarrowWeights& plain, const std::optional<Tiling>& tiling) {
    std::unique_ptr<NodeWeights>& packed = narrow_[{&plain, tiling}];
    if (!packed) packed = std::make_unique<NodeWeights>(plain, tiling, kernels, narrow_kernels, memory_);
    return packed.get();
  }

  // For any other format. `pack(memory)` is called once for those constants and the numbers that say how it packs them.
  template <class Pack>
  const Packed* share(std::string_view format, const Constants& constants, const dfp::Ints& numbers, const Pack& pack) {
    std::unique_ptr<Packed>& packed = others_[{format, constants, numbers}];
    if (!packed) packed = pack(memory_);
    return packed.get();
  }

  const Kernels& kernels;
  const IntegerKernels& integer_kernels;
  const NarrowKernels& narrow_kernels;
  const PairKernels* pair_kernels;  // May be null.
  Methods methods;

 private:
  WeightMemory memory_;
  WeightMemory apart_;  // For what a frame does not read from end to end.
  bool is_cached_ = false;
  std::map<std::tuple<const ir::Value*, WeightShape, std::optional<Tiling>, uint32_t>, std::unique_ptr<NodeWeights>>
      floats_;
  std::map<std::pair<const NarrowWeights*, std::optional<Tiling>>, std::unique_ptr<NodeWeights>> narrow_;
  std::map<std::tuple<std::string_view, Constants, dfp::Ints>, std::unique_ptr<Packed>> others_;
};

}  // namespace mxflow::runtime::cpu
