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

void copy_into(Tensor& tensor, const TensorView& source) {
  tensor.resize(source.type, source.shape);
  std::copy_n(static_cast<const std::byte*>(source.data), tensor.bytes().size(), tensor.bytes().data());
}

void shape_without_rows(const dfp::TensorType& stacked, dfp::Ints& shape) {
  shape.assign(1, 0);
  for (int64_t axis = 1; stacked.has_rank() && axis < stacked.rank(); ++axis) {
    shape.push_back(stacked.dim(axis).is_number() ? stacked.dim(axis).number() : 0);
  }
}

void push(Stack& stack, const Tensor& row, int64_t iteration) {
  auto& [memory, shape] = stack;
  if (iteration == 0) {
    shape.assign(1, 0);
    shape.insert(shape.end(), row.shape().begin(), row.shape().end());
  } else if (!std::equal(shape.begin() + 1, shape.end(), row.shape().begin(), row.shape().end())) {
    invalid("cannot stack a result of shape {} on earlier ones of shape {}", dfp::to_string(row.shape()),
            dfp::to_string(std::span(shape).subspan(1)));
  }
  const size_t used = byte_size(row.type(), shape);
  if (used + row.bytes().size() > memory.bytes().size()) {
    Tensor larger(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(2 * used + row.bytes().size())});
    std::copy_n(memory.bytes().data(), used, larger.bytes().data());
    memory = std::move(larger);
  }
  std::copy(row.bytes().begin(), row.bytes().end(), memory.bytes().data() + used);
  ++shape[0];
}

// The first `count` of a list that only grows, so that its members keep their memory.
template <class T>
std::span<T> first_of(std::vector<T>& list, size_t count) {
  if (list.size() < count) list.resize(count);
  return std::span(list).first(count);
}

}  // namespace

ControlRunner::ControlRunner(Frame& frame, const Instruction& instruction, int depth)
    : frame_(frame), instruction_(instruction), level_(frame.levels[depth]) {
  for (const Block& block : instruction.blocks) blocks_.emplace_back(frame, block, depth);
}

std::span<const TensorView> ControlRunner::run() {
  arguments_.clear();
  results_.clear();
  instruction_.node->op.as<dfp::If>() != nullptr ? run_if() : run_loop();
  return results_.all();
}

template <class T>
T ControlRunner::read_operand(size_t index, std::string_view role) const {
  const dfp::ValueId id = instruction_.inputs[index];
  return only_element<T>(frame_.table[id]->fact.type, frame_.addresses[id], role);
}

void ControlRunner::run_if() {
  const size_t taken = read_operand<uint8_t>(0, "the condition") != 0 ? 0 : 1;
  for (const dfp::ValueId id : instruction_.blocks[taken].captures) arguments_.add(frame_, id);
  const std::span<Tensor> outputs = first_of(level_.outputs[0], instruction_.blocks[taken].region->results.size());
  blocks_[taken].run(arguments_.all(), outputs);
  if (outputs.size() != instruction_.node->outputs.size()) invalid("the branch that it takes gives no results");
  for (const Tensor& output : outputs) results_.add(output.view());
}

void ControlRunner::run_loop() {
  const Block& body = instruction_.blocks[0];
  const size_t carried = instruction_.inputs.size() - dfp::Loop::kFirstCarried - body.captures.size();
  const auto limit = read_operand<int64_t>(0, "the trip count");
  bool goes_on = read_operand<uint8_t>(1, "the condition") != 0;
  const std::span<Stack> stacks = first_of(level_.stacks, instruction_.node->outputs.size() - carried);

  int64_t iteration = 0;
  arguments_.add({ElementType::kInt64, {}, &iteration});
  for (const dfp::ValueId id : instruction_.inputs.subspan(dfp::Loop::kFirstCarried)) arguments_.add(frame_, id);
  const std::span<TensorView> current = arguments_.all().subspan(1, carried);
  for (; goes_on && iteration < limit; ++iteration) {
    const std::span<Tensor> outputs = first_of(level_.outputs[iteration % 2], body.region->results.size());
    with_context([&] { return fmt::format("iteration {}", iteration); },
                 [&] {
                   blocks_[0].run(arguments_.all(), outputs);
                   const dfp::TensorType& type = frame_.table[body.region->results[0]]->fact.type;
                   goes_on = only_element<uint8_t>(type, outputs[0].bytes().data(), "the body's condition") != 0;
                   for (size_t index = 0; index < stacks.size(); ++index) {
                     push(stacks[index], outputs[1 + carried + index], iteration);
                   }
                 });
    for (size_t index = 0; index < carried; ++index) current[index] = outputs[1 + index].view();
  }

  // The operands' memory is given to other values once this node has run.
  for (size_t index = 0; index < carried; ++index) {
    Tensor& copy = first_of(level_.outputs[0], carried)[index];
    if (iteration == 0) copy_into(copy, current[index]);
    results_.add(iteration == 0 ? copy.view() : current[index]);
  }
  for (size_t index = 0; index < stacks.size(); ++index) {
    const dfp::TensorType& type = frame_.schedule.model().values[instruction_.node->outputs[carried + index]].fact.type;
    if (iteration == 0) shape_without_rows(type, stacks[index].shape);
    results_.add({type.element, stacks[index].shape, stacks[index].memory.bytes().data()});
  }
}

}  // namespace mxflow::runtime
