// One stream's arenas, and its commands with their addresses worked out.
#include "runtime/devices/gpu/command_queue.h"

namespace mxflow::runtime::gpu {
namespace {

constexpr std::string_view kTensors = "a frame's tensors";

}  // namespace

// An arena that has had to grow gets some room to spare, since a decoder needs a little more for each token.
void CommandQueue::use_arena(int depth, size_t bytes, bool keeps_contents) {
  constexpr size_t kMostSpareBytes = size_t{8} << 20;
  depth_ = depth;
  std::unique_ptr<RemoteBuffer>& arena = arenas_[depth];
  if (isolates_tensors_ || bytes <= (arena ? arena->bytes : 0)) return;
  if (arena) bytes += std::min(bytes / 4, kMostSpareBytes);
  if (arena) commands_->forget_buffers();
  if (!keeps_contents) arena.reset();
  std::unique_ptr<RemoteBuffer> larger = backend_.allocate(bytes, kTensors, nullptr);
  if (arena) {
    commands_->copy({arena->handle}, {larger->handle}, {arena->bytes});
    commands_->wait();
  }
  arena = std::move(larger);
}

Address CommandQueue::locate(const RemotePlace& place) {
  if (place.bytes == 0) return {};
  if (place.buffer != nullptr) return {place.buffer, place.offset};
  if (!isolates_tensors_) return {arenas_.at(depth_)->handle, place.offset};
  std::unique_ptr<RemoteBuffer>& own = isolated_[{depth_, place.offset, place.bytes}];
  if (!own) own = backend_.allocate(place.bytes, kTensors, nullptr);
  return {own->handle};
}

void CommandQueue::upload(const void* source, const RemotePlace& target) {
  commands_->upload(source, locate(target), target.bytes);
}

void CommandQueue::download(const RemotePlace& source, void* target) {
  commands_->download(locate(source), target, source.bytes);
}

void CommandQueue::copy(const RemotePlace& source, const RemotePlace& target, const Rows& rows) {
  commands_->copy(locate(source), locate(target), rows);
}

void CommandQueue::run(const Launch& launch, const RemoteBuffers& buffers) {
  arguments_.assign(launch.arguments.size(), {});
  rooms_.resize(launch.arguments.size());
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const Launch::Argument& argument = launch.arguments[index];
    Argument& found = arguments_[index];
    if (const auto* input = std::get_if<Launch::Input>(&argument)) {
      found.tensor = locate(buffers.inputs[input->index]);
    } else if (const auto* output = std::get_if<Launch::Output>(&argument)) {
      found.tensor = locate(buffers.outputs[output->index]);
    } else if (const auto* part = std::get_if<Launch::Scratch>(&argument)) {
      found.tensor = locate({buffers.scratch.buffer, buffers.scratch.offset + part->offset, part->bytes});
    } else if (const auto* own = std::get_if<Launch::Own>(&argument)) {
      found.tensor = {*own ? (*own)->handle : nullptr};
    } else if (const auto* room = std::get_if<Launch::Room>(&argument)) {
      rooms_[index] = static_cast<int32_t>((room->input ? buffers.inputs[*room->input] : buffers.outputs[0]).room);
      found.value = std::as_bytes(std::span(&rooms_[index], 1));
    } else {
      found.value = std::as_bytes(std::span(std::get<std::string>(argument)));
    }
  }
  commands_->run(launch, arguments_);
}

}  // namespace mxflow::runtime::gpu
