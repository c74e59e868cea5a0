// One model of a DFP, with what is attached before and after it.
#include "bindings/memryx/model.h"

#include <algorithm>

namespace mxflow::memryx {
namespace {

// An open batch may reach an output, so its shape is that for the inputs that will come.
std::vector<Port> planned_outputs(Session& session, const std::vector<Wire>& inputs) {
  std::vector<Port> ports = session.model().outputs;
  if (std::ranges::count(inputs, 0, &Wire::size) > 0) return ports;
  std::vector<Tensor> tensors;
  std::vector<TensorView> views;
  tensors.reserve(inputs.size());
  views.reserve(inputs.size());
  for (const Wire& input : inputs) views.push_back(tensors.emplace_back(input.type, input.shape).view());
  const OutputShapes shapes = session.stream(0).prepare(views);
  for (size_t index = 0; index < ports.size(); ++index) {
    ports[index].shape.reset();
    if (!shapes[index]) continue;
    ports[index].shape.emplace();
    for (const int64_t size : *shapes[index]) ports[index].shape->push_back({size});
  }
  return ports;
}

}  // namespace

Model::Model(Session session, int index, std::string file_stem, std::array<bool, 2> use_model_shape)
    : session_(std::move(session)), index_(index), file_stem_(std::move(file_stem)), use_model_shape_(use_model_shape) {
  for (const Port& port : session_.model().inputs) {
    own_inputs_.emplace_back(port, has_channels_first(session_.model()), use_model_shape[0], true);
  }
  for (const Port& port : planned_outputs(session_, own_inputs_)) {
    own_outputs_.emplace_back(port, gives_channels_first(session_.model()), use_model_shape[1], true);
  }
  inputs_ = own_inputs_;
  outputs_ = own_outputs_;
}

void Model::attach(const std::filesystem::path& path, End end, const std::vector<size_t>& most_sizes) {
  const bool is_pre = end == End::kPre;
  std::optional<Attachment>& place = is_pre ? pre_ : post_;
  if (place || has_begun_) refuse("'", path.string(), "' comes after the first frame, or after another such model");
  Attachment attachment(path, end, session_.model(), file_stem_);
  const std::vector<Wire>& own = is_pre ? own_inputs_ : own_outputs_;
  std::vector<Wire> wires;
  if (!attachment.session) {
    for (const size_t link : attachment.links) wires.emplace_back(own[link]).is_feature_map = false;
  } else if (is_pre) {
    for (const Port& port : attachment.session->model().inputs) wires.emplace_back(port, false, true, false);
  } else {
    std::vector<Wire> taken;
    taken.reserve(attachment.links.size());
    for (const size_t link : attachment.links) taken.push_back(own[link]);
    for (const Port& port : planned_outputs(*attachment.session, taken)) wires.emplace_back(port, false, true, false);
  }
  if (!most_sizes.empty() && most_sizes.size() != wires.size()) {
    refuse("'", path.string(), "' has ", std::to_string(wires.size()), " outputs, and ",
           std::to_string(most_sizes.size()), " sizes are given");
  }
  for (size_t index = 0; index < most_sizes.size(); ++index) wires[index].size = most_sizes[index];
  for (const size_t other : attachment.others) wires.emplace_back(own[other]).is_feature_map = false;
  (is_pre ? inputs_ : outputs_) = std::move(wires);
  place = std::move(attachment);
}

MxModelInfo Model::info(End end) const {
  if (end == End::kPre && pre_) return describe(inputs_, own_inputs_);
  if (end == End::kPost && post_) return describe(own_outputs_, outputs_);
  refuse("model ", std::to_string(index_), " has no ", end == End::kPre ? "pre" : "post", "-processing model");
}

MxModelInfo Model::describe(const std::vector<Wire>& inputs, const std::vector<Wire>& outputs) const {
  MxModelInfo info{.model_index = index_,
                   .num_in_featuremaps = static_cast<int>(inputs.size()),
                   .num_out_featuremaps = static_cast<int>(outputs.size()),
                   .use_model_shape_in = use_model_shape_[0],
                   .use_model_shape_out = use_model_shape_[1]};
  for (const Wire& wire : inputs) {
    info.input_layer_names.push_back(wire.name);
    info.in_featuremap_shapes.emplace_back(wire.reported_shape());
    info.in_raw_shapes.push_back(wire.shape);
    info.in_featuremap_sizes.push_back(wire.size);
  }
  for (const Wire& wire : outputs) {
    info.output_layer_names.push_back(wire.name);
    info.out_featuremap_shapes.emplace_back(wire.reported_shape());
    info.out_raw_shapes.push_back(wire.shape);
    info.out_featuremap_sizes.push_back(wire.size);
  }
  return info;
}

void Model::begin() {
  if (const auto open = std::ranges::find(inputs_, 0, &Wire::size); open != inputs_.end()) {
    refuse("the input '", open->name, "' has an open size; compile the model with --input-shape");
  }
  if (const auto open = std::ranges::find(outputs_, 0, &Wire::size); open != outputs_.end()) {
    refuse("only running can tell the size of '", open->name, "'; give connect_post_model the most that it can have");
  }
  has_begun_ = true;
}

void Model::shape_inputs(std::vector<Tensor>& tensors) const {
  tensors.resize(inputs_.size());
  for (size_t port = 0; port < inputs_.size(); ++port) tensors[port].resize(inputs_[port].type, inputs_[port].shape);
}

std::vector<Tensor> Model::before(std::vector<Tensor> tensors) {
  if (!pre_) return tensors;
  std::vector<Tensor> inputs(own_inputs_.size());
  const size_t taken = tensors.size() - pre_->others.size();
  for (size_t index = 0; index < pre_->others.size(); ++index) {
    inputs[pre_->others[index]] = std::move(tensors[taken + index]);
  }
  if (pre_->session) tensors = run_frame(*pre_->session, std::span(tensors).first(taken));
  for (size_t index = 0; index < pre_->links.size(); ++index) inputs[pre_->links[index]] = std::move(tensors[index]);
  return inputs;
}

std::vector<Tensor> Model::after(std::vector<Tensor> tensors) {
  if (!post_) return tensors;
  std::vector<Tensor> outputs;
  outputs.reserve(outputs_.size());
  for (const size_t link : post_->links) outputs.push_back(std::move(tensors[link]));
  if (post_->session) outputs = run_frame(*post_->session, outputs);
  for (const size_t other : post_->others) outputs.push_back(std::move(tensors[other]));
  return outputs;
}

std::vector<Tensor> run_frame(Session& session, std::span<const Tensor> inputs) {
  std::vector<TensorView> views;
  views.reserve(inputs.size());
  for (const Tensor& input : inputs) views.push_back(input.view());
  std::vector<Tensor> outputs;
  session.run(views, outputs);
  return outputs;
}

}  // namespace mxflow::memryx
