// The layers that a session's streams have run, for a profile.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "mxflow/runtime.h"

namespace mxflow::python {

// It keeps the first million layers, as ONNX Runtime does.
class LayerLog {
 public:
  // No frame may be running. Either may outlive the other.
  explicit LayerLog(Session& session);

  // Ends the log, though frames may be running. Each entry is a layer's name, operators, kernel, stream, and start and
  // duration in microseconds.
  nanobind::list take();

 private:
  struct Entries;
  std::shared_ptr<Entries> entries_;
};

}  // namespace mxflow::python
