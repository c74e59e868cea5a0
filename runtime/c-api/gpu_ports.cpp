// Ports on the GPU, for C.
#include "runtime/c-api/handles.h"

using namespace mxflow;
using namespace mxflow::c_api;

mxflow_status mxflow_gpu_ports_create(const mxflow_session* session, mxflow_gpu_ports** ports) {
  return create(ports, "ports", [&] {
    const ModelInfo& model = required(session, "session").session.model();
    auto made = std::make_unique<mxflow_gpu_ports>();
    made->ports.inputs.resize(model.inputs.size());
    made->ports.outputs.resize(model.outputs.size());
    return made;
  });
}

void mxflow_gpu_ports_free(mxflow_gpu_ports* ports) { delete ports; }

mxflow_status mxflow_gpu_ports_set_input(mxflow_gpu_ports* ports, size_t index) {
  return guard([&] {
    std::vector<bool>& inputs = required(ports, "ports").ports.inputs;
    if (index >= inputs.size()) invalid("there is no input {}: the model has {}", index, inputs.size());
    inputs[index] = true;
  });
}

mxflow_status mxflow_gpu_ports_set_output(mxflow_gpu_ports* ports, size_t index, void* address, size_t bytes) {
  return guard([&] {
    std::vector<std::optional<GpuTensor>>& outputs = required(ports, "ports").ports.outputs;
    if (index >= outputs.size()) invalid("there is no output {}: the model has {}", index, outputs.size());
    outputs[index] = address != nullptr ? GpuTensor::borrow(address, bytes) : GpuTensor();
  });
}

mxflow_status mxflow_gpu_ports_get_output(const mxflow_gpu_ports* ports, size_t index, mxflow_view* view) {
  return guard([&] {
    const std::vector<std::optional<GpuTensor>>& outputs = required(ports, "ports").ports.outputs;
    if (index < outputs.size()) {
      if (const std::optional<GpuTensor>& output = outputs[index]) {
        const TensorView found = output->view();
        required(view, "view") = {static_cast<int32_t>(found.type), found.shape.size(), found.shape.data(), found.data};
        return;
      }
    }
    invalid("output {} is not among those on the GPU", index);
  });
}
