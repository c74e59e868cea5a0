// Keeping a frame's outputs apart from its inputs and from each other.
#pragma once

#include <span>
#include <vector>

#include "runtime/engine/plan/segment.h"

namespace mxflow::runtime {

// It allocates only for more ports than it was made for.
class PortMemory {
 public:
  PortMemory(size_t inputs, size_t outputs);

  // Throws if a buffer of the caller's overlaps another port. An output of one frame may be an input of the next: it
  // then trades places with a spare tensor, and stays whole. The remote inputs overlap nothing on the host.
  void separate(std::span<const TensorView> inputs, std::span<Tensor> outputs, const IndexSet& remote = {});

 private:
  struct Extent {
    uintptr_t begin;
    uintptr_t end;
    size_t port;
  };

  void add(const void* data, size_t size, size_t port);
  void require_apart(std::span<const Tensor> outputs);
  void list_inputs(std::span<const TensorView> inputs, const IndexSet& remote);
  bool is_read(const Tensor& tensor) const;

  std::vector<Extent> extents_;  // By their beginnings.
  std::vector<Tensor> set_aside_;
};

}  // namespace mxflow::runtime
