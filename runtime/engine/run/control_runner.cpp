// Running an `if` or a `loop`.
#include "runtime/engine/run/control_runner.h"

#include <algorithm>

#include "dfp-format/core/ops/control.h"

namespace mxflow::runtime {
namespace {

// The rules see to this where the compiler knew the shape.
template <class T>
T only_element(const dfp::TensorType& type, const void* data, std::string_view role) {
  if (type.element_count() != 1) invalid("{} must be one element, not {}", role, to_string(type));
  return *static_cast<const T*>(data);
}

void shape_without_rows(const dfp::TensorType& stacked, dfp::Ints& shape) {
  shape.assign(1, 0);
  for (int64_t axis = 1; stacked.has_rank() && axis < stacked.rank(); ++axis) {
    shape.push_back(stacked.dim(axis).is_number() ? stacked.dim(axis).number() : 0);
  }
}

}  // namespace

ControlRunner::ControlRunner(Frame& frame, const Instruction& instruction, int depth)
    : frame_(frame), instruction_(instruction), level_(frame.levels[depth]) {
  for (const Block& block : instruction.blocks) blocks_.emplace_back(frame, block, depth);
  if (instruction.op.as<dfp::Loop>()) {
    carried_ = instruction.inputs.size() - dfp::Loop::kFirstCarried - instruction.blocks[0].captures.size();
  }
}

void ControlRunner::run(std::span<Tensor* const> results, const IndexSet& remote_operands, RemotePorts& remote) {
  arguments_.clear();
  instruction_.is_branching() ? run_if(results, remote_operands, remote) : run_loop(results);
}

template <class T>
T ControlRunner::read_operand(size_t index, std::string_view role) const {
  const ValueId id = instruction_.inputs[index];
  return only_element<T>(frame_.type_of(id), frame_.addresses[id], role);
}

void ControlRunner::run_if(std::span<Tensor* const> results, const IndexSet& remote_operands, RemotePorts& remote) {
  const size_t taken = read_operand<uint8_t>(0, "the condition") != 0 ? 0 : 1;
  const Block& branch = instruction_.blocks[taken];
  const size_t first = 1 + taken * instruction_.blocks[0].captures.size();
  for (size_t port = 0; port < branch.captures.size(); ++port) {
    const bool is_remote = remote_operands.contains(first + port);
    if (is_remote) remote.add_input(port);
    arguments_.add(frame_, branch.captures[port], is_remote);
  }
  blocks_[taken].run(arguments_.all(), results.first(branch.results.size()), remote);
  if (branch.results.size() != results.size()) invalid("the branch that it takes gives no results");
}

void ControlRunner::run_loop(std::span<Tensor* const> results) {
  const auto limit = read_operand<int64_t>(0, "the trip count");
  bool goes_on = read_operand<uint8_t>(1, "the condition") != 0;
  const size_t count = instruction_.blocks[0].results.size();
  // The lists only grow, so that their members keep their memory.
  for (std::vector<Tensor>& spares : level_.spares) spares.resize(std::max(spares.size(), count));
  targets_.assign(count, nullptr);

  int64_t iteration = 0;
  arguments_.add({ElementType::kInt64, {}, &iteration});
  for (const ValueId id : instruction_.inputs.subspan(dfp::Loop::kFirstCarried)) arguments_.add(frame_, id);
  const std::vector<bool>& appends = instruction_.blocks[0].appends;
  for (size_t index = 0; index < carried_; ++index) {
    if (!appends[1 + index]) continue;
    hand_over(index, nullptr, *results[index]);
    arguments_.all()[1 + index] = results[index]->view();
  }
  for (; goes_on && iteration < limit; ++iteration) {
    goes_on = with_context([&] { return fmt::format("iteration {}", iteration); },
                           [&] { return run_iteration(iteration, limit, results); });
  }

  for (size_t index = 0; index < carried_; ++index) {
    if (!appends[1 + index]) hand_over(index, targets_[1 + index], *results[index]);
  }
  for (size_t index = carried_; iteration == 0 && index < results.size(); ++index) {
    const dfp::TensorType& type = frame_.schedule.type_of(instruction_.outputs[index]);
    shape_without_rows(type, shape_);
    resize_result(frame_, *results[index], type.element, shape_);
  }
}

// Returns the body's condition. A carried value that the body only passes on stays where it is.
bool ControlRunner::run_iteration(int64_t iteration, int64_t limit, std::span<Tensor* const> results) {
  const Block& body = instruction_.blocks[0];
  for (size_t index = 0; index < targets_.size(); ++index) targets_[index] = &level_.spares[iteration % 2][index];
  for (size_t index = 1; index <= carried_; ++index) {
    if (iteration + 1 == limit && !body.appends[index]) targets_[index] = results[index - 1];
    if (body.results[index] == body.arguments[index]) targets_[index] = nullptr;
  }
  blocks_[0].run(arguments_.all(), targets_, {});
  const bool goes_on =
      only_element<uint8_t>(frame_.type_of(body.results[0]), targets_[0]->bytes().data(), "the body's condition") != 0;
  for (size_t index = 1; index <= carried_; ++index) {
    if (body.appends[index]) {
      append(index - 1, *targets_[index], *results[index - 1]);
    } else if (targets_[index] != nullptr) {
      arguments_.all()[index] = targets_[index]->view();
    }
  }
  for (size_t index = carried_; index < results.size(); ++index) {
    push(*results[index], *targets_[1 + index], iteration, limit);
  }
  return goes_on;
}

void ControlRunner::push(Tensor& stack, const Tensor& row, int64_t iteration, int64_t limit) {
  if (iteration > 0 && !std::ranges::equal(std::span(stack.shape()).subspan(1), row.shape())) {
    invalid("cannot stack a result of shape {} on earlier ones of shape {}", dfp::to_string(row.shape()),
            dfp::to_string(std::span(stack.shape()).subspan(1)));
  }
  shape_.assign(1, iteration + 1);
  shape_.insert(shape_.end(), row.shape().begin(), row.shape().end());
  extend(stack, iteration * row.bytes().size(), row, std::min(2 * iteration + 1, limit) * row.bytes().size());
}

void ControlRunner::append(size_t carried, const Tensor& rows, Tensor& result) {
  if (result.shape().empty() || rows.shape().empty() ||
      !std::ranges::equal(std::span(result.shape()).subspan(1), std::span(rows.shape()).subspan(1))) {
    invalid("cannot concatenate {} and {} along their first axis", dfp::to_string(result.shape()),
            dfp::to_string(rows.shape()));
  }
  shape_ = result.shape();
  shape_[0] += rows.shape()[0];
  extend(result, result.bytes().size(), rows, 2 * result.bytes().size() + rows.bytes().size());
  arguments_.all()[1 + carried] = result.view();
}

// Gives the result `shape_`, with the rows after its first `used` bytes. If it must move for that, it gets `room`
// bytes.
void ControlRunner::extend(Tensor& result, size_t used, const Tensor& rows, size_t room) {
  if (used > 0 && used + rows.bytes().size() > result.memory().size() && !result.is_borrowed()) {
    Tensor larger(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(room)});
    std::ranges::copy(result.bytes(), larger.bytes().begin());
    result = std::move(larger);
  }
  resize_result(frame_, result, rows.type(), shape_);
  std::ranges::copy(rows.bytes(), result.bytes().subspan(used).begin());
}

// The last iteration has written the result, unless the loop ended early. The caller's tensors keep their memory.
void ControlRunner::hand_over(size_t carried, Tensor* latest, Tensor& result) {
  if (latest == &result) return;
  if (latest != nullptr && !frame_.port_of(result)) return std::swap(*latest, result);
  const TensorView& source = arguments_.all()[1 + carried];
  resize_result(frame_, result, source.type, source.shape);
  std::copy_n(static_cast<const std::byte*>(source.data), result.bytes().size(), result.bytes().data());
}

}  // namespace mxflow::runtime
