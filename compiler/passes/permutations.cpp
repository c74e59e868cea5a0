// Orders of axes, as dfp::Transpose takes them, and how one passes through a reshape.
#include "compiler/passes/permutations.h"

#include <llvm/ADT/STLExtras.h>

namespace mxflow::passes {
namespace {

// Runs of axes that hold the same elements before and after a reshape.
struct Group {
  Ints from;
  Ints to;
};

Ints axes_of_size_one(const Dims& shape, bool wanted) {
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if ((shape[axis] == Dim(1)) == wanted) axes.push_back(axis);
  }
  return axes;
}

// Takes the shortest runs that are surely equal in size off the ends of `rest`. They come out in reverse.
std::optional<Group> take_last_group(Group& rest, const Dims& from, const Dims& to) {
  if (rest.from.empty() || rest.to.empty()) return std::nullopt;
  auto a = rest.from.rbegin();
  auto b = rest.to.rbegin();
  Dim a_size = from[*a++];
  Dim b_size = to[*b++];
  while (!same(a_size, b_size)) {
    if (!a_size.is_number() || !b_size.is_number()) return std::nullopt;
    if (a_size.number() < b_size.number()) {
      if (a == rest.from.rend() || !from[*a].is_number()) return std::nullopt;
      a_size = a_size.number() * from[*a++].number();
    } else {
      if (b == rest.to.rend() || !to[*b].is_number()) return std::nullopt;
      b_size = b_size.number() * to[*b++].number();
    }
  }
  Group group{Ints(rest.from.rbegin(), a), Ints(rest.to.rbegin(), b)};
  rest.from.resize(rest.from.size() - group.from.size());
  rest.to.resize(rest.to.size() - group.to.size());
  return group;
}

// Matches axes from both ends, leaving out those of size 1. What open sizes leave in the middle is one group.
std::optional<std::vector<Group>> match_groups(const Dims& from, const Dims& to) {
  std::vector<Group> groups;
  Group rest{axes_of_size_one(from, false), axes_of_size_one(to, false)};
  for (int end = 0; end < 2; ++end) {
    while (std::optional<Group> group = take_last_group(rest, from, to)) {
      llvm::sort(group->from);
      llvm::sort(group->to);
      groups.push_back(std::move(*group));
    }
    std::reverse(rest.from.begin(), rest.from.end());
    std::reverse(rest.to.begin(), rest.to.end());
  }
  if (rest.from.empty() && !rest.to.empty()) return std::nullopt;
  if (!rest.from.empty()) groups.push_back(std::move(rest));
  return groups;
}

// Each goes before the first axis that should follow it, so that a batch of 1 stays in front.
void insert_axes(Ints& order, const Ints& axes) {
  for (const int64_t axis : axes) {
    order.insert(llvm::find_if(order, [&](int64_t other) { return other > axis; }), axis);
  }
}

}  // namespace

Ints inverse(const Ints& order) {
  Ints result(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) result[order[axis]] = axis;
  return result;
}

Ints compact(const Ints& axes) {
  Ints order;
  for (const int64_t axis : axes) order.push_back(llvm::count_if(axes, [&](int64_t other) { return other < axis; }));
  return order;
}

bool moves_data(const Dims& result, const Ints& order) {
  return !llvm::is_sorted(permute(order, axes_of_size_one(result, false)));
}

std::optional<SwappedReshape> swap_reshape(const Ints& order, const Dims& from, const Dims& to) {
  if (llvm::is_contained(from, Dim(0)) || llvm::is_contained(to, Dim(0))) return std::nullopt;
  std::optional<std::vector<Group>> groups = match_groups(from, to);
  if (!groups) return std::nullopt;

  // A group gathers where its largest axis lies in the source. That keeps the channels innermost both when a pixel
  // shuffle moves part of them into the rows, and when its inverse moves part of the rows into them.
  const auto size = [&](int64_t axis) { return from[axis].is_number() ? from[axis].number() : dfp::kMaxElements; };
  const auto place = [&](const Group& group) {
    const auto is_smaller = [&](int64_t a, int64_t b) { return size(a) < size(b); };
    return order[*std::max_element(group.from.begin(), group.from.end(), is_smaller)];
  };
  llvm::sort(*groups, [&](const Group& a, const Group& b) { return place(a) < place(b); });

  Ints before;
  Ints reshaped;  // The axes of `to`, in the order in which the new reshape has them.
  for (const Group& group : *groups) {
    llvm::append_range(before, permute(order, group.from));
    llvm::append_range(reshaped, group.to);
  }
  insert_axes(before, permute(order, axes_of_size_one(from, true)));
  insert_axes(reshaped, axes_of_size_one(to, true));
  return SwappedReshape{std::move(before), inverse(reshaped)};
}

}  // namespace mxflow::passes
