// Reference kernels of the operators that depend on the order of the elements along an axis, or put them in one.
#include "dfp-format/core/ops/ordering.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

// A tensor seen as [outer, size, inner]. A lane is the `size` elements at one outer and one inner index.
struct Lanes {
  Lanes(const dfp::TensorType& type, int64_t axis) {
    const dfp::Ints sizes = type.sizes();
    axis = dfp::normalize_axis(axis, type.rank());
    outer = dfp::element_count(std::span(sizes).first(axis));
    size = sizes[axis];
    inner = dfp::element_count(std::span(sizes).subspan(axis + 1));
  }

  int64_t count() const { return outer * inner; }
  // A lane's first element, in a tensor whose lanes have `length` elements.
  int64_t first(int64_t lane, int64_t length) const { return lane / inner * length * inner + lane % inner; }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// A key is an unsigned integer that compares as its value does, so one sort serves all element types.
constexpr uint64_t kSignBit = uint64_t{1} << 63;

uint64_t key_of(uint64_t value) { return value; }
uint64_t key_of(int64_t value) { return static_cast<uint64_t>(value) ^ kSignBit; }
uint64_t key_of(double value) {
  if (std::isnan(value)) return ~uint64_t{0};
  const auto bits = std::bit_cast<uint64_t>(value);
  return value < 0 ? ~bits : bits | kSignBit;
}

// Writes the keys of one lane's elements, `spacing` apart.
using KeyReader = std::function<void(const void* tensor, int64_t lane, uint64_t* keys, int64_t spacing)>;

KeyReader key_reader(ElementType element, const Lanes& lanes) {
  return visit_compute_type(element, [&]<class Value>(std::type_identity<Value>) -> KeyReader {
    return [lanes, access = Access<Value>(element)](const void* tensor, int64_t lane, uint64_t* keys, int64_t spacing) {
      std::array<Value, kRunLength> values;
      for (int64_t done = 0; done < lanes.size; done += kRunLength) {
        const int64_t count = std::min(kRunLength, lanes.size - done);
        access.load(tensor, lanes.first(lane, lanes.size) + done * lanes.inner, count, values.data(), lanes.inner);
        for (int64_t i = 0; i < count; ++i) keys[(done + i) * spacing] = key_of(values[i]);
      }
    };
  });
}

Kernel top_indices(const Call& call) {
  const dfp::TopIndices op = *call.op->as<dfp::TopIndices>();
  const Lanes lanes(call.input(0), op.axis);
  const int64_t k = call.output().dim(op.axis).number();
  Kernel kernel;
  const ScratchArray<uint64_t> key_array(kernel, lanes.size);
  const ScratchArray<int64_t> order_array(kernel, lanes.size);
  kernel.run = [=, read_keys = key_reader(call.input(0).element, lanes)](const Buffers& buffers) {
    uint64_t* keys = key_array.in(buffers);
    int64_t* order = order_array.in(buffers);
    const auto precedes = [&](int64_t a, int64_t b) {
      return keys[a] == keys[b] ? a < b : (keys[a] < keys[b]) == op.least;
    };
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      read_keys(buffers.inputs[0], lane, keys, 1);
      if (k == 1) {
        order[0] =
            (op.least ? std::min_element(keys, keys + lanes.size) : std::max_element(keys, keys + lanes.size)) - keys;
      } else {
        std::iota(order, order + lanes.size, 0);
        std::nth_element(order, order + k, order + lanes.size, precedes);
        std::sort(order, order + k, precedes);
      }
      int64_t* indices = buffers.output<int64_t>() + lanes.first(lane, k);
      for (int64_t i = 0; i < k; ++i) indices[i * lanes.inner] = order[i];
    }
  };
  return kernel;
}

Kernel unique(const Call& call) {
  const dfp::Unique op = *call.op->as<dfp::Unique>();
  const Lanes lanes(call.input(0), op.axis);
  const int64_t slices = lanes.size;
  const int64_t length = lanes.count();
  Kernel kernel;
  const ScratchArray<uint64_t> key_array(kernel, slices * length);
  const ScratchArray<int64_t> order_array(kernel, slices);
  kernel.run = [=, read_keys = key_reader(call.input(0).element, lanes)](const Buffers& buffers) {
    uint64_t* keys = key_array.in(buffers);
    for (int64_t lane = 0; lane < length && slices > 0; ++lane) read_keys(buffers.inputs[0], lane, keys + lane, length);
    const auto compare = [&](int64_t a, int64_t b) {
      return std::lexicographical_compare_three_way(keys + a * length, keys + (a + 1) * length, keys + b * length,
                                                    keys + (b + 1) * length);
    };
    int64_t* order = order_array.in(buffers);
    std::iota(order, order + slices, 0);
    std::sort(order, order + slices, [&](int64_t a, int64_t b) {
      const std::strong_ordering sign = compare(a, b);
      return std::is_eq(sign) ? a < b : std::is_lt(sign);
    });

    // For now, each slice's group goes by its first slice, which comes before the others in either order.
    auto* groups = buffers.output<int64_t>(1);
    for (int64_t i = 0; i < slices; ++i) {
      groups[order[i]] = i > 0 && std::is_eq(compare(order[i - 1], order[i])) ? groups[order[i - 1]] : order[i];
    }
    auto* firsts = buffers.output<int64_t>(0);
    auto* sizes = buffers.output<int64_t>(2);
    std::fill_n(firsts, slices, 0);
    std::fill_n(sizes, slices, 0);
    int64_t count = 0;
    for (int64_t i = 0; i < slices; ++i) {
      const int64_t slice = op.sorted ? order[i] : i;
      const bool is_first = groups[slice] == slice;
      if (is_first) firsts[count] = slice;
      groups[slice] = is_first ? count++ : groups[groups[slice]];
      ++sizes[groups[slice]];
    }
    *buffers.output<int64_t>(3) = count;
  };
  return kernel;
}

Kernel search(const Call& call) {
  return {[count = call.output().element_count(), key_count = call.input(1).element_count()](const Buffers& buffers) {
    const std::span keys(buffers.input<int64_t>(1), key_count);
    std::transform(buffers.input<int64_t>(0), buffers.input<int64_t>(0) + count, buffers.output<int64_t>(),
                   [&](int64_t x) {
                     const auto found = std::ranges::lower_bound(keys, x);
                     return found != keys.end() && *found == x ? found - keys.begin() : -1;
                   });
  }};
}

Kernel cumulate(const Call& call) {
  const dfp::Cumulate op = *call.op->as<dfp::Cumulate>();
  const Lanes lanes(call.input(0), call.operands().ints(1, "the axis")->front());
  const int64_t stride = op.reverse ? -lanes.inner : lanes.inner;
  const int64_t start = op.reverse ? (lanes.size - 1) * lanes.inner : 0;
  return visit_compute_type(call.output().element, [&]<class Value>(std::type_identity<Value>) -> Kernel {
    return {[=, access = Access<Value>(call.output().element)](const Buffers& buffers) {
      std::array<Value, kRunLength> values{};
      for (int64_t lane = 0; lane < lanes.count(); ++lane) {
        Wrapping<Value> total = op.product ? 1 : 0;
        for (int64_t done = 0; done < lanes.size; done += kRunLength) {
          const int64_t first = lanes.first(lane, lanes.size) + start + done * stride;
          const int64_t count = std::min(kRunLength, lanes.size - done);
          access.load(buffers.inputs[0], first, count, values.data(), stride);
          for (int64_t i = 0; i < count; ++i) {
            const Wrapping<Value> before = total;
            total = op.product ? total * values[i] : total + values[i];
            values[i] = op.exclusive ? before : total;
          }
          access.store(buffers.outputs[0], first, count, values.data(), stride);
        }
      }
    }};
  });
}

}  // namespace

std::vector<KernelEntry> ordering_kernels() {
  return {{"top_indices", top_indices}, {"unique", unique}, {"search", search}, {"cumulate", cumulate}};
}

}  // namespace mxflow::runtime::reference
