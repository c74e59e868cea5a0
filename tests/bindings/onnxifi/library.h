// The ONNXIFI library, loaded as a framework loads it, with a backend that is ready.
#pragma once

#include <onnx/onnxifi_loader.h>

#include <deque>
#include <filesystem>

#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {

using Descriptors = std::vector<onnxTensorDescriptorV1>;
using Floats = std::vector<float>;

class Onnxifi : public ::testing::Test, protected onnxifi_library {
 protected:
  void SetUp() override {
    const auto path = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/libonnxifi-mxflow.so";
    ASSERT_NE(onnxifi_load(ONNXIFI_LOADER_FLAG_VERSION_1_0, path.c_str(), this), 0);
    size_t count = 1;
    ASSERT_EQ(onnxGetBackendIDs(&id_, &count), ONNXIFI_STATUS_SUCCESS);
    ASSERT_EQ(onnxInitBackend(id_, nullptr, &backend_), ONNXIFI_STATUS_SUCCESS);
  }

  void TearDown() override {
    if (graph_ != nullptr) {
      EXPECT_EQ(onnxReleaseGraph(graph_), ONNXIFI_STATUS_SUCCESS);
    }
    EXPECT_EQ(onnxReleaseBackend(backend_), ONNXIFI_STATUS_SUCCESS);
    EXPECT_EQ(onnxReleaseBackendID(id_), ONNXIFI_STATUS_SUCCESS);
    onnxifi_unload(this);
  }

  static OnnxModel relu(const std::string& type = "[2,2]") {
    return OnnxModel().input("x", type).node("y = Relu(x)").output("y");
  }

  onnxTensorDescriptorV1 describe(const char* name, const std::vector<uint64_t>& shape, const void* data) {
    return {ONNXIFI_TAG_TENSOR_DESCRIPTOR_V1,
            name,
            ONNXIFI_DATATYPE_FLOAT32,
            ONNXIFI_MEMORY_TYPE_CPU,
            static_cast<uint32_t>(shape.size()),
            shapes_.emplace_back(shape).data(),
            reinterpret_cast<onnxPointer>(data)};
  }

  onnxStatus init(const std::string& model, const Descriptors& weights = {}) {
    if (graph_ != nullptr) onnxReleaseGraph(graph_);
    return onnxInitGraph(backend_, nullptr, model.size(), model.data(), weights.size(), weights.data(), &graph_);
  }

  onnxStatus set_io(const Descriptors& inputs, const Descriptors& outputs) {
    return onnxSetGraphIO(graph_, inputs.size(), inputs.data(), outputs.size(), outputs.data());
  }

  static onnxMemoryFenceV1 fence(onnxEvent event = nullptr) {
    return {ONNXIFI_TAG_MEMORY_FENCE_V1, ONNXIFI_SYNCHRONIZATION_EVENT, {event}};
  }

  onnxEvent new_event() {
    onnxEvent event = nullptr;
    EXPECT_EQ(onnxInitEvent(backend_, &event), ONNXIFI_STATUS_SUCCESS);
    return event;
  }

  // Returns the output fence's event.
  onnxEvent start(onnxEvent ready) {
    const onnxMemoryFenceV1 input = fence(ready);
    onnxMemoryFenceV1 output = fence();
    EXPECT_EQ(onnxRunGraph(graph_, &input, &output), ONNXIFI_STATUS_SUCCESS);
    return output.event;
  }

  onnxStatus run() {
    onnxEvent ready = new_event();
    onnxEvent done = start(ready);
    EXPECT_EQ(onnxSignalEvent(ready), ONNXIFI_STATUS_SUCCESS);
    const onnxStatus status = onnxWaitEvent(done);
    EXPECT_EQ(onnxReleaseEvent(ready) | onnxReleaseEvent(done), ONNXIFI_STATUS_SUCCESS);
    return status;
  }

  onnxBackendID id_ = nullptr;
  onnxBackend backend_ = nullptr;
  onnxGraph graph_ = nullptr;
  std::deque<std::vector<uint64_t>> shapes_;
  Floats x_{1, -2, 3, -4};
  Floats y_ = Floats(4, 9);
};

}  // namespace mxflow::test
