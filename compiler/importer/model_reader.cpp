// What all graphs of one ONNX model share while they are converted.
#include "compiler/importer/model_reader.h"

#include "compiler/importer/census.h"
#include "compiler/importer/data_type.h"
#include "compiler/importer/message_limits.h"
#include "compiler/importer/text.h"
#include "dfp-format/base/limits.h"

namespace mxflow::importer {
namespace {

// A loop's body is read again for as long as its types change, and so are the loops within it. This many nodes may come
// of that, beyond a few readings of the whole model.
constexpr int64_t kMostRereadNodes = 1 << 16;

}  // namespace

ModelReader::ModelReader(onnx::ModelProto& model, ExternalData external)
    : model_(model),
      functions_(model),
      external_(std::move(external)),
      most_nodes_(kMostRereadNodes + 8 * count_unfolded_nodes(model.graph(), functions_)) {}

template <class Message>
dfp::TensorPtr ModelReader::take(const Message& message, Tensor (*read)(const Message&, ExternalData&)) {
  if (const dfp::TensorPtr known = tensors_.lookup(&message)) return known;
  dfp::TensorPtr tensor = dfp::share(read(message, external_));
  // The constructor was given the model to change. `Clear` would not free the elements, and the name and type are still
  // needed.
  Message emptied;
  if constexpr (std::is_same_v<Message, onnx::TensorProto>) {
    emptied.set_name(message.name());
    emptied.set_data_type(message.data_type());
  } else {
    emptied.mutable_values()->set_name(message.values().name());
  }
  const_cast<Message&>(message).Swap(&emptied);
  return tensors_[&message] = std::move(tensor);
}

dfp::TensorPtr ModelReader::tensor(const onnx::TensorProto& message) { return take(message); }
dfp::TensorPtr ModelReader::tensor(const onnx::SparseTensorProto& message) { return take(message); }

Item ModelReader::constant(const onnx::TensorProto& message, ir::Graph& graph) {
  if (message.data_type() == onnx::TensorProto::STRING) {
    const dfp::Ints shape(message.dims().begin(), message.dims().end());
    if (dfp::element_count(shape) != message.string_data_size()) {
      invalid("string{} takes {} strings, but there are {}", dfp::to_string(shape), dfp::element_count(shape),
              message.string_data_size());
    }
    return constant_strings(graph, {message.string_data().begin(), message.string_data().end()}, shape);
  }
  const std::optional<NarrowType> narrow = narrow_type(message.data_type());
  if (!narrow) return {graph.add_constant(tensor(message))};
  return {.tensor = graph.add_constant(take(message, read_narrow_tensor)), .narrow = narrow};
}

int64_t ModelReader::next_node() {
  charge(1);
  return nodes_read_++;
}

void ModelReader::charge(int64_t nodes) {
  dfp::LimitScope::check_time();
  charged_ += nodes;
  if (charged_ > most_nodes_) fail(ErrorKind::kResource, "the model's loops unfold to more than {} nodes", most_nodes_);
}

ModelReader::Level::Level(ModelReader& model) : model_(model) {
  if (model.depth_ == kDeepest) {
    unsupported("subgraphs and functions are nested more than {} deep, or a function calls itself", kDeepest);
  }
  ++model.depth_;
}

}  // namespace mxflow::importer
