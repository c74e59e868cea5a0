// Allocating, copying and cutting the tensors of a state.
#include "runtime/engine/run/state_tensor.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dfp-format/platform/memory.h"

namespace mxflow::runtime {
namespace {

constexpr int64_t kLeastRoom = 256;
// A coprocessor's kernels count elements in 32 bits.
constexpr int64_t kMostRemoteRoomElements = int64_t{1} << 30;

// The first steps of each lane, from one room to another. On the host, that may be a smaller one at the same address.
void copy_lanes(const Side& side, std::byte* target, int64_t target_room, const std::byte* source, int64_t source_room,
                ElementType type, std::span<const int64_t> shape, int64_t axis) {
  if (dfp::element_count(shape) == 0) return;
  const size_t step = byte_size(type, shape.subspan(axis + 1));
  const Rows rows{shape[axis] * step, static_cast<size_t>(dfp::element_count(shape.first(axis))), source_room * step,
                  target_room * step};
  if (side) return side->copy(source, target, rows);
  for (size_t lane = 0; lane < rows.count; ++lane) {
    std::memmove(target + lane * rows.target_pitch, source + lane * rows.source_pitch, rows.bytes);
  }
}

// The tensor's shape with that many steps, in `sizes`.
std::span<const int64_t> shape_with(const PlacedTensor& tensor, int64_t axis, int64_t steps,
                                    std::array<int64_t, dfp::kMaxRank>& sizes) {
  std::ranges::copy(tensor.shape(), sizes.begin());
  sizes[axis] = steps;
  return std::span(sizes).first(tensor.shape().size());
}

}  // namespace

Room::Room(const Side& side, ElementType type, std::span<const int64_t> shape)
    : steps_(std::max(2 * shape[2], kLeastRoom)), lanes_(shape[0] * shape[1]) {
  const auto needed = [&] { return byte_size(type, std::array{lanes_, steps_, shape[3]}); };
  const int64_t tight = shape[2] + shape[2] / 16 + 1;
  if (side) {
    steps_ = std::min(steps_, std::max(shape[2], kMostRemoteRoomElements / (lanes_ * shape[3])));
    try {
      buffer_ = side->allocate(needed());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kResource || steps_ <= tight) throw;
      steps_ = tight;
      buffer_ = side->allocate(needed());
    }
    return;
  }
  const std::shared_ptr<dfp::Budget> budget = dfp::LimitScope::budget();
  if (budget && !budget->is_far_from_full(needed())) steps_ = tight;
  const size_t bytes = needed();
  charge_ = dfp::Charge(bytes);
  std::byte* pages = platform::allocate_pages(bytes);
  if (pages == nullptr) fail(ErrorKind::kResource, "out of memory: cannot allocate {} bytes", bytes);
  pages_ = {pages, Unmap{bytes}};
  platform::avoid_huge_pages(pages, bytes);
}

void Room::Unmap::operator()(std::byte* pages) const { platform::free_pages(pages, bytes); }

std::span<std::byte> Room::bytes() const {
  if (buffer_) return {static_cast<std::byte*>(buffer_->handle), buffer_->bytes};
  return {pages_.get(), pages_ ? pages_.get_deleter().bytes : 0};
}

bool Room::fits(ElementType type, std::span<const int64_t> shape) const {
  return !bytes().empty() && shape[2] <= steps_ && shape[0] * shape[1] == lanes_ &&
         byte_size(type, std::array{lanes_, steps_, shape[3]}) == bytes().size();
}

void StateTensor::copy_to(Tensor& dense) const {
  const Side& side = tensor->side();
  dense.resize(tensor->type(), tensor->shape());
  const std::span<std::byte> target = dense.bytes();
  if (target.empty()) return;
  if (!side && room.steps() == 0) {
    std::ranges::copy(tensor->bytes(), target.begin());
  } else if (!side) {
    copy_lanes(side, target.data(), dense.shape()[2], room.bytes().data(), room.steps(), dense.type(), dense.shape(),
               2);
  } else {
    PlacedTensor gathered(side);
    if (room.steps() > 0) copy_steps_to(gathered, 2, dense.shape()[2]);
    side->download((room.steps() > 0 ? gathered : *tensor).bytes().data(), target.data(), target.size());
  }
}

StateTensor StateTensor::copy() const {
  if (room.steps() > 0) return copy_with_room_for(tensor->shape());
  StateTensor other{std::make_shared<PlacedTensor>(tensor->side())};
  other.tensor->assign(tensor->view(), tensor->side().get());
  return other;
}

StateTensor StateTensor::copy_with_room_for(std::span<const int64_t> shape) const {
  StateTensor other{.room = Room(tensor->side(), tensor->type(), shape)};
  other.tensor = std::make_shared<PlacedTensor>(PlacedTensor::borrow(tensor->side(), other.room.bytes()));
  other.tensor->resize(tensor->type(), tensor->shape());
  copy_lanes(tensor->side(), other.room.bytes().data(), other.room.steps(), tensor->bytes().data(),
             std::max(room.steps(), tensor->shape()[2]), tensor->type(), tensor->shape(), 2);
  return other;
}

void StateTensor::copy_steps_to(PlacedTensor& dense, int64_t axis, int64_t steps) const {
  std::array<int64_t, dfp::kMaxRank> sizes{};
  dense.resize(tensor->type(), shape_with(*tensor, axis, steps, sizes));
  copy_lanes(tensor->side(), dense.bytes().data(), steps, tensor->bytes().data(),
             std::max(room.steps(), tensor->shape()[axis]), dense.type(), dense.shape(), axis);
}

void StateTensor::truncate(int64_t axis, int64_t steps) {
  std::array<int64_t, dfp::kMaxRank> sizes{};
  const std::span<const int64_t> shape = shape_with(*tensor, axis, steps, sizes);
  std::byte* bytes = tensor->bytes().data();
  if (room.steps() == 0) copy_lanes(nullptr, bytes, steps, bytes, tensor->shape()[axis], tensor->type(), shape, axis);
  tensor->resize(tensor->type(), shape);
}

}  // namespace mxflow::runtime
