// Finding the ONNX nodes that some outputs depend on, and an order to run them in.
#include "compiler/importer/needed_nodes.h"

#include <llvm/ADT/StringMap.h>

#include <algorithm>

#include "dfp-format/base/limits.h"

namespace mxflow::importer {
namespace {

std::string describe(const onnx::NodeProto& node) { return dfp::describe_origin(origin_of(node)); }

class Search {
 public:
  Search(const NodeProtos& nodes, llvm::ArrayRef<std::string> given) : nodes_(nodes), entries_(nodes.size()) {
    for (int index = 0; index < nodes.size(); ++index) {
      for (const std::string& name : nodes[index].output()) {
        if (name.empty() || producers_.try_emplace(name, index).second) continue;
        invalid("{}: tensor {} is defined twice", describe(nodes[index]), quote(name));
      }
    }
    for (const std::string& name : given) producers_.erase(name);
  }

  Needs run(llvm::ArrayRef<std::string> outputs) {
    Names wanted(outputs.begin(), outputs.end());
    while (!wanted.empty()) {
      const std::string name = std::move(wanted.back());
      wanted.pop_back();
      const auto producer = producers_.find(name);
      if (producer == producers_.end()) {
        if (!name.empty()) needs_.names.insert(name);
      } else if (Entry& entry = entries_[producer->second]; entry.state == State::kUnneeded) {
        entry = {State::kWaiting, names_read_by(nodes_[producer->second])};
        wanted.insert(wanted.end(), entry.reads.begin(), entry.reads.end());
      }
    }
    for (int index = 0; index < nodes_.size(); ++index) place(index);
    return std::move(needs_);
  }

 private:
  enum class State { kUnneeded, kWaiting, kOnStack, kPlaced };

  struct Entry {
    State state = State::kUnneeded;
    Names reads;
    size_t next_read = 0;
  };

  // Depth first, with a stack of its own: a chain of nodes may be longer than the call stack is deep.
  void place(int root) {
    std::vector<int> stack;
    const auto visit = [&](int index) {
      if (entries_[index].state != State::kWaiting) return;
      entries_[index].state = State::kOnStack;
      stack.push_back(index);
    };
    for (visit(root); !stack.empty();) {
      const onnx::NodeProto& node = nodes_[stack.back()];
      Entry& entry = entries_[stack.back()];
      if (entry.next_read == entry.reads.size()) {
        entry.state = State::kPlaced;
        needs_.nodes.push_back(&node);
        stack.pop_back();
        continue;
      }
      const std::string& name = entry.reads[entry.next_read++];
      const auto producer = producers_.find(name);
      if (producer == producers_.end()) continue;
      if (entries_[producer->second].state == State::kOnStack) {
        invalid("{}: the graph has a cycle through tensor {}", describe(node), quote(name));
      }
      visit(producer->second);
    }
  }

  const NodeProtos& nodes_;
  std::vector<Entry> entries_;
  llvm::StringMap<int> producers_;
  Needs needs_;
};

}  // namespace

dfp::Origin origin_of(const onnx::NodeProto& node) {
  std::string_view name = node.name();
  for (int index = 0; name.empty() && index < node.output_size(); ++index) name = node.output(index);
  return {node.op_type(), abridged(name, kLongestName)};
}

Names names_of(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& ports) {
  Names names;
  for (const onnx::ValueInfoProto& port : ports) names.push_back(port.name());
  return names;
}

Names initializer_names(const onnx::GraphProto& graph) {
  Names names;
  for (const auto& dense : graph.initializer()) names.push_back(dense.name());
  for (const auto& sparse : graph.sparse_initializer()) names.push_back(sparse.values().name());
  return names;
}

std::vector<const onnx::ValueInfoProto*> true_inputs(const onnx::GraphProto& graph) {
  llvm::StringSet<> constants;
  for (const std::string& name : initializer_names(graph)) constants.insert(name);
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!constants.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

Names names_read_by(const onnx::NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const Names outer = with_context([&] { return describe(node); }, [&] { return outer_names(attribute.g()); });
    names.insert(names.end(), outer.begin(), outer.end());
  }
  return names;
}

Needs find_needs(const NodeProtos& nodes, llvm::ArrayRef<std::string> outputs, llvm::ArrayRef<std::string> given) {
  dfp::LimitScope::check_time();
  return Search(nodes, given).run(outputs);
}

Needs find_needs(const onnx::GraphProto& graph) { return find_needs(graph.node(), names_of(graph.output())); }

// Protobuf's limit on nesting bounds the recursion.
Names outer_names(const onnx::GraphProto& graph) {
  llvm::StringSet<> needed = find_needs(graph).names;
  for (const Names& own : {names_of(graph.input()), initializer_names(graph)}) {
    for (const std::string& name : own) needed.erase(name);
  }
  Names names;
  for (const llvm::StringRef name : needed.keys()) names.emplace_back(name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace mxflow::importer
