// Reference kernels of the operators that find, read or write the elements at places that data names.
#include "dfp-format/core/ops/indexing.h"

#include <algorithm>
#include <cstring>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::reference {
namespace {

// The blocks of x, operand 0, that the indices in operand 1 name. A gather copies them out, and a scatter updates them.
class Blocks {
 public:
  static Blocks along_axis(const Call& call, int64_t axis) {
    const dfp::Ints sizes = call.input(1).sizes();
    axis = dfp::normalize_axis(axis, std::ssize(sizes));
    dfp::Ints strides = dense_strides(call.input(0).sizes());
    strides[axis] = 0;
    return {call, StridedLoop(sizes, {strides}), axis, 1, 1};
  }

  static Blocks by_rows(const Call& call, int64_t batch_axes) {
    const dfp::Ints x = call.input(0).sizes();
    dfp::Ints sizes = call.input(1).sizes();
    const int64_t indexed = sizes.back();
    sizes.pop_back();
    dfp::Ints strides = dense_strides(x);
    strides.resize(batch_axes);
    strides.resize(sizes.size());
    const int64_t length = dfp::element_count(std::span(x).subspan(batch_axes + indexed));
    return {call, StridedLoop(sizes, {strides}), batch_axes, indexed, length};
  }

  // The elements in a block.
  int64_t length() const { return length_; }

  // Calls `visit(first element in x, first element in the gathered tensor)` for each block, in order.
  template <class Visit>
  void for_each(const void* indices, const Visit& visit) const {
    int64_t next_index = 0;
    int64_t gathered = 0;
    loop_.for_each_row([&](const StridedLoop::Offsets& row) {
      for (int64_t i = 0; i < loop_.row().size; ++i, gathered += length_) {
        int64_t place = row[0] + i * loop_.row().strides[0];
        for (const auto [size, stride] : indexed_) {
          const int64_t index = is_wide_ ? static_cast<const int64_t*>(indices)[next_index]
                                         : static_cast<const int32_t*>(indices)[next_index];
          ++next_index;
          if (index < -size || index >= size) invalid("index {} is out of range for a size of {}", index, size);
          place += (index < 0 ? index + size : index) * stride;
        }
        visit(place, gathered);
      }
    });
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  // `loop` gives each block's place in x as if its indices were 0. They index `count` axes of x, from `first` on.
  Blocks(const Call& call, StridedLoop loop, int64_t first, int64_t count, int64_t length)
      : loop_(std::move(loop)), length_(length), is_wide_(call.input(1).element == ElementType::kInt64) {
    const dfp::Ints sizes = call.input(0).sizes();
    const dfp::Ints strides = dense_strides(sizes);
    for (int64_t axis = first; axis < first + count; ++axis) indexed_.push_back({sizes[axis], strides[axis]});
  }

  StridedLoop loop_;
  std::vector<Axis> indexed_;
  int64_t length_;
  bool is_wide_;
};

// A block is often one element, which a copy of constant size moves without a call.
void copy_block(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, bytes);
  }
}

Kernel gather_blocks(const Call& call, const Blocks& blocks) {
  return {[blocks, width = dfp::size_of(call.output().element)](const Buffers& buffers) {
    blocks.for_each(buffers.inputs[1], [&](int64_t place, int64_t gathered) {
      copy_block(buffers.output<std::byte>() + gathered * width, buffers.input<std::byte>(0) + place * width,
                 blocks.length() * width);
    });
  }};
}

template <class Value>
Value apply_update(dfp::Update update, Value old, Value given) {
  using enum dfp::Update;
  if (update == kAdd) return Wrapping<Value>(old) + Wrapping<Value>(given);
  if (update == kMultiply) return Wrapping<Value>(old) * Wrapping<Value>(given);
  const bool wins = update == kMaximum ? given > old : given < old;
  return wins || std::isnan(given) ? given : old;
}

Kernel scatter(const Call& call, const Blocks& blocks, dfp::Update update) {
  const ElementType element = call.output().element;
  const size_t bytes = call.output().byte_size();
  if (update == dfp::Update::kReplace) {
    return {[blocks, bytes, width = dfp::size_of(element)](const Buffers& buffers) {
      std::memcpy(buffers.outputs[0], buffers.inputs[0], bytes);
      blocks.for_each(buffers.inputs[1], [&](int64_t place, int64_t gathered) {
        copy_block(buffers.output<std::byte>() + place * width, buffers.input<std::byte>(2) + gathered * width,
                   blocks.length() * width);
      });
    }};
  }
  return visit_compute_type(element, [&]<class Value>(std::type_identity<Value>) -> Kernel {
    return {[blocks, bytes, update, access = Access<Value>(element)](const Buffers& buffers) {
      std::memcpy(buffers.outputs[0], buffers.inputs[0], bytes);
      std::array<Value, kRunLength> values{};
      std::array<Value, kRunLength> given{};
      blocks.for_each(buffers.inputs[1], [&](int64_t place, int64_t gathered) {
        for (int64_t done = 0; done < blocks.length(); done += kRunLength) {
          const int64_t count = std::min(kRunLength, blocks.length() - done);
          access.load(buffers.outputs[0], place + done, count, values.data());
          access.load(buffers.inputs[2], gathered + done, count, given.data());
          for (int64_t i = 0; i < count; ++i) values[i] = apply_update(update, values[i], given[i]);
          access.store(buffers.outputs[0], place + done, count, values.data());
        }
      });
    }};
  });
}

Kernel gather_elements(const Call& call) {
  return gather_blocks(call, Blocks::along_axis(call, call.op->as<dfp::GatherElements>()->axis));
}

Kernel gather_nd(const Call& call) {
  return gather_blocks(call, Blocks::by_rows(call, call.op->as<dfp::GatherNd>()->batch_axes));
}

Kernel scatter_elements(const Call& call) {
  const auto& op = *call.op->as<dfp::ScatterElements>();
  return scatter(call, Blocks::along_axis(call, op.axis), op.update);
}

Kernel scatter_nd(const Call& call) {
  const auto& op = *call.op->as<dfp::ScatterNd>();
  return scatter(call, Blocks::by_rows(call, op.batch_axes), op.update);
}

Kernel find(const Call& call) {
  return {[sizes = call.input(0).sizes(), elements = call.input(0).element_count()](const Buffers& buffers) {
    const int64_t rank = std::ssize(sizes);
    const bool* x = buffers.input<bool>(0);
    auto* rows = buffers.output<int64_t>();
    std::array<int64_t, dfp::kMaxRank> coordinates{};
    int64_t count = 0;
    for (int64_t element = 0; element < elements; ++element) {
      if (x[element]) std::copy_n(coordinates.data(), rank, rows + rank * count++);
      for (int64_t axis = rank - 1; axis >= 0 && ++coordinates[axis] == sizes[axis]; --axis) coordinates[axis] = 0;
    }
    std::fill_n(rows + rank * count, rank * (elements - count), 0);
    *buffers.output<int64_t>(1) = count;
  }};
}

Kernel bit_cast(const Call& call) {
  const size_t bytes = call.output().byte_size();
  if (call.output().element != ElementType::kBool) {
    return {[bytes](const Buffers& buffers) { std::memcpy(buffers.outputs[0], buffers.inputs[0], bytes); }};
  }
  return {[bytes](const Buffers& buffers) {
    for (size_t i = 0; i < bytes; ++i) buffers.output<bool>()[i] = buffers.input<uint8_t>(0)[i] != 0;
  }};
}

Kernel require(const Call& call) {
  return {[message = printable(call.op->as<dfp::Require>()->message), count = call.input(1).element_count(),
           bytes = call.output().byte_size()](const Buffers& buffers) {
    const bool* condition = buffers.input<bool>(1);
    if (std::count(condition, condition + count, false) > 0) invalid("{}", message);
    std::memcpy(buffers.outputs[0], buffers.inputs[0], bytes);
  }};
}

}  // namespace

std::vector<KernelEntry> indexing_kernels() {
  return {{"gather_elements", gather_elements},
          {"gather_nd", gather_nd},
          {"scatter_elements", scatter_elements},
          {"scatter_nd", scatter_nd},
          {"find", find},
          {"bit_cast", bit_cast},
          {"require", require}};
}

}  // namespace mxflow::runtime::reference
