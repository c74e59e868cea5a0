// What the handles of the C interface stand for.
#pragma once

#include <deque>

#include "mxflow/gpu.h"
#include "mxflow/state.h"
#include "runtime/c-api/boundary.h"

struct mxflow_tensors {
  std::vector<mxflow::Tensor> list;
};

// A ModelInfo, with the arrays that its ports point to in C.
struct mxflow_model {
  explicit mxflow_model(const mxflow::ModelInfo& source);

  const mxflow::ModelInfo& info;
  std::vector<mxflow_port> inputs;
  std::vector<mxflow_port> outputs;
  std::deque<std::vector<int64_t>> shapes;
  std::deque<std::vector<const char*>> dimension_names;
};

struct mxflow_program {
  explicit mxflow_program(const mxflow::Program& loaded);

  mxflow::Program program;
  std::deque<mxflow_model> models;
};

struct mxflow_session {
  mxflow_session(const mxflow::Program& program, const mxflow::SessionOptions& options)
      : session(program, options), model(session.model()) {}

  mxflow::Session session;
  mxflow_model model;
};

struct mxflow_state {
  mxflow::State state;
};

struct mxflow_gpu_ports {
  mxflow::GpuPorts ports;
};

namespace mxflow::c_api {

TensorView view_of(const mxflow_view& view);
// That tensor of the list, which is made long enough.
Tensor& grow_to(mxflow_tensors* tensors, size_t index);

}  // namespace mxflow::c_api
