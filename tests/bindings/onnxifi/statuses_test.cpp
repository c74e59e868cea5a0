// Each function's statuses, as onnxifi.h lists them. Those for exhausted resources and lost devices are left out.
#include <onnx/onnx_pb.h>

#include "tests/bindings/onnxifi/library.h"

namespace mxflow::test {
namespace {

using Change = std::function<void(onnxTensorDescriptorV1&)>;

TEST_F(Onnxifi, BackendIDs) {
  onnxBackendID id = nullptr;
  size_t count = 0;
  EXPECT_EQ(onnxGetBackendIDs(&id, nullptr), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxGetBackendIDs(&id, &count), ONNXIFI_STATUS_FALLBACK);
  EXPECT_EQ(count, 1);
  count = 5;
  EXPECT_EQ(onnxGetBackendIDs(nullptr, &count), ONNXIFI_STATUS_FALLBACK);
  EXPECT_EQ(onnxGetBackendIDs(&id, &count), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(id, id_);
  EXPECT_EQ(onnxReleaseBackendID(id), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(onnxReleaseBackendID(nullptr), ONNXIFI_STATUS_INVALID_ID);
  EXPECT_EQ(onnxReleaseBackendID(backend_), ONNXIFI_STATUS_INVALID_ID);
}

TEST_F(Onnxifi, BackendInfo) {
  std::array<char, 100> value{};
  size_t size = 0;
  for (const onnxBackendInfo required : {0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 20, 21, 22}) {
    size = 0;
    EXPECT_EQ(onnxGetBackendInfo(id_, required, value.data(), &size), ONNXIFI_STATUS_FALLBACK);
    EXPECT_EQ(onnxGetBackendInfo(id_, required, nullptr, &size), ONNXIFI_STATUS_FALLBACK);
    EXPECT_EQ(onnxGetBackendInfo(id_, required, value.data(), &size), ONNXIFI_STATUS_SUCCESS);
    const bool is_text = required >= 1 && required <= 8 && required != ONNXIFI_BACKEND_DEVICE_TYPE;
    EXPECT_EQ(size, is_text ? std::strlen(value.data()) + 1 : 8) << required;
  }
  uint64_t version = 0;
  EXPECT_EQ(onnxGetBackendInfo(id_, ONNXIFI_BACKEND_ONNXIFI_VERSION, &version, &size), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(version, 0x100000000);
  EXPECT_EQ(onnxGetBackendInfo(nullptr, ONNXIFI_BACKEND_NAME, value.data(), &size), ONNXIFI_STATUS_INVALID_ID);
  EXPECT_EQ(onnxGetBackendInfo(id_, ONNXIFI_BACKEND_NAME, value.data(), nullptr), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxGetBackendInfo(id_, ONNXIFI_BACKEND_CUDA_INDEX, value.data(), &size),
            ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE);
}

TEST_F(Onnxifi, CompatibilityAndInitGraphAgreeOnModels) {
  const auto changed = [](const std::function<void(onnx::ModelProto&)>& change) {
    onnx::ModelProto model;
    model.ParseFromString(relu().bytes());
    change(model);
    return model.SerializeAsString();
  };
  const auto declaring = [](const std::string& type) {
    return relu()
        .node("inner = Neg(y)")
        .node("z = Neg(inner)")
        .output("z")
        .graph("value_info { name: 'inner' type { tensor_type { " + type + " } } }")
        .bytes();
  };
  const auto with = [](const std::string& node) {
    return OnnxModel().input("x", "[2,2]").node(node).output("y").bytes();
  };
  const std::vector<std::pair<std::string, onnxStatus>> cases{
      {relu().bytes(), ONNXIFI_STATUS_SUCCESS},
      {relu("float16[2]").bytes(), ONNXIFI_STATUS_FALLBACK},
      {"", ONNXIFI_STATUS_INVALID_SIZE},
      {"\xff\xff\xff", ONNXIFI_STATUS_INVALID_PROTOBUF},
      {changed([](auto& model) { model.clear_graph(); }), ONNXIFI_STATUS_INVALID_MODEL},
      {with("y = Relu(nothing)"), ONNXIFI_STATUS_INVALID_MODEL},
      {changed([](auto& model) { model.set_ir_version(99); }), ONNXIFI_STATUS_UNSUPPORTED_VERSION},
      {changed([](auto& model) { model.mutable_opset_import(0)->set_version(99); }),
       ONNXIFI_STATUS_UNSUPPORTED_VERSION},
      {with("y = com.microsoft.SampleOp(x)"), ONNXIFI_STATUS_UNSUPPORTED_OPERATOR},
      {with("y = com.microsoft.FusedGemm(x, x) activation=Unheard"), ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE},
      {relu("[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]").bytes(), ONNXIFI_STATUS_UNSUPPORTED_SHAPE},
      {with("y = Cast(x) to=8"), ONNXIFI_STATUS_UNSUPPORTED_DATATYPE},
      {with("y = SequenceConstruct(x)"), ONNXIFI_STATUS_UNSUPPORTED_DATATYPE},
      {declaring("elem_type: 1 shape { dim { dim_param: 'n' } dim { dim_value: 2 } }"), ONNXIFI_STATUS_SUCCESS},
      {declaring("elem_type: 1 shape { dim { dim_value: 2 } dim { dim_value: 3 } }"), ONNXIFI_STATUS_MISMATCHING_SHAPE},
      {declaring("elem_type: 6"), ONNXIFI_STATUS_MISMATCHING_DATATYPE},
  };
  for (const auto& [model, status] : cases) {
    EXPECT_EQ(onnxGetBackendCompatibility(id_, model.size(), model.data()), status);
    EXPECT_EQ(init(model), status);
    EXPECT_EQ(graph_ != nullptr, status <= ONNXIFI_STATUS_FALLBACK);
  }
  EXPECT_EQ(onnxGetBackendCompatibility(nullptr, 1, "x"), ONNXIFI_STATUS_INVALID_ID);
  EXPECT_EQ(onnxGetBackendCompatibility(id_, 1, nullptr), ONNXIFI_STATUS_INVALID_POINTER);
}

TEST_F(Onnxifi, Backends) {
  onnxBackend backend = backend_;
  const auto with = [&](uint64_t property, uint64_t value) {
    return onnxInitBackend(id_, std::array<uint64_t, 3>{property, value, 0}.data(), &backend);
  };
  EXPECT_EQ(onnxInitBackend(nullptr, nullptr, &backend), ONNXIFI_STATUS_INVALID_ID);
  EXPECT_EQ(backend, nullptr);
  EXPECT_EQ(onnxInitBackend(id_, nullptr, nullptr), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(with(ONNXIFI_BACKEND_PROPERTY_LOG_LEVEL, 0), ONNXIFI_STATUS_INVALID_PROPERTY);
  EXPECT_EQ(with(ONNXIFI_BACKEND_PROPERTY_OPTIMIZATION, 4), ONNXIFI_STATUS_INVALID_PROPERTY);
  EXPECT_EQ(with(ONNXIFI_BACKEND_CUDA_STREAM, 1), ONNXIFI_STATUS_UNSUPPORTED_PROPERTY);
  EXPECT_EQ(with(ONNXIFI_BACKEND_PROPERTY_OPTIMIZATION, ONNXIFI_OPTIMIZATION_HIGH_THROUGHPUT), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(onnxReleaseBackend(backend), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(onnxReleaseBackend(backend), ONNXIFI_STATUS_INVALID_BACKEND);
}

TEST_F(Onnxifi, Events) {
  onnxEvent event = backend_;
  EXPECT_EQ(onnxInitEvent(nullptr, &event), ONNXIFI_STATUS_INVALID_BACKEND);
  EXPECT_EQ(event, nullptr);
  EXPECT_EQ(onnxInitEvent(backend_, nullptr), ONNXIFI_STATUS_INVALID_POINTER);
  event = new_event();
  EXPECT_EQ(onnxGetEventState(event, nullptr), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxSignalEvent(event), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(onnxSignalEvent(event), ONNXIFI_STATUS_INVALID_STATE);
  EXPECT_EQ(onnxWaitEvent(event), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(onnxReleaseEvent(event), ONNXIFI_STATUS_SUCCESS);
  for (onnxEvent wrong : {event, backend_, onnxEvent()}) {
    onnxEventState state = ONNXIFI_EVENT_STATE_SIGNALLED;
    EXPECT_EQ(onnxGetEventState(wrong, &state), ONNXIFI_STATUS_INVALID_EVENT);
    EXPECT_EQ(state, ONNXIFI_EVENT_STATE_INVALID);
    EXPECT_EQ(onnxSignalEvent(wrong), ONNXIFI_STATUS_INVALID_EVENT);
    EXPECT_EQ(onnxWaitEvent(wrong), ONNXIFI_STATUS_INVALID_EVENT);
    EXPECT_EQ(onnxReleaseEvent(wrong), ONNXIFI_STATUS_INVALID_EVENT);
  }
}

TEST_F(Onnxifi, InitGraph) {
  const std::string model = relu().bytes();
  const std::array<uint64_t, 3> properties{1, 1, 0};
  EXPECT_EQ(onnxInitGraph(nullptr, nullptr, model.size(), model.data(), 0, nullptr, &graph_),
            ONNXIFI_STATUS_INVALID_BACKEND);
  EXPECT_EQ(onnxInitGraph(backend_, nullptr, model.size(), nullptr, 0, nullptr, &graph_),
            ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxInitGraph(backend_, nullptr, model.size(), model.data(), 1, nullptr, &graph_),
            ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxInitGraph(backend_, nullptr, model.size(), model.data(), 0, nullptr, nullptr),
            ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxInitGraph(backend_, properties.data(), model.size(), model.data(), 0, nullptr, &graph_),
            ONNXIFI_STATUS_UNSUPPORTED_PROPERTY);
  EXPECT_EQ(init(relu().constant("w", "[] 1").bytes(), {describe("x", {2, 2}, x_.data())}),
            ONNXIFI_STATUS_INVALID_MODEL);
  EXPECT_EQ(onnxReleaseGraph(backend_), ONNXIFI_STATUS_INVALID_GRAPH);
}

TEST_F(Onnxifi, DescriptorsOfWeightsInputsAndOutputs) {
  const auto shaped = [&](const std::vector<uint64_t>& shape) {
    return [&, shape](onnxTensorDescriptorV1& tensor) { tensor = describe(tensor.name, shape, x_.data()); };
  };
  const std::vector<std::pair<Change, onnxStatus>> cases{
      {[](auto&) {}, ONNXIFI_STATUS_SUCCESS},
      {[](auto& tensor) { tensor.tag = 1; }, ONNXIFI_STATUS_UNSUPPORTED_TAG},
      {[](auto& tensor) { tensor.name = "other"; }, ONNXIFI_STATUS_INVALID_NAME},
      {[](auto& tensor) { tensor.dataType = 77; }, ONNXIFI_STATUS_INVALID_DATATYPE},
      {[](auto& tensor) { tensor.dataType = ONNXIFI_DATATYPE_COMPLEX64; }, ONNXIFI_STATUS_UNSUPPORTED_DATATYPE},
      {[](auto& tensor) { tensor.dataType = ONNXIFI_DATATYPE_INT32; }, ONNXIFI_STATUS_MISMATCHING_DATATYPE},
      {[](auto& tensor) { tensor.memoryType = 77; }, ONNXIFI_STATUS_INVALID_MEMORY_TYPE},
      {[](auto& tensor) { tensor.memoryType = ONNXIFI_MEMORY_TYPE_CUDA_BUFFER; },
       ONNXIFI_STATUS_UNSUPPORTED_MEMORY_TYPE},
      {[](auto& tensor) { tensor.buffer = 0; }, ONNXIFI_STATUS_INVALID_MEMORY_LOCATION},
      {shaped({2, 0}), ONNXIFI_STATUS_INVALID_SHAPE},
      {shaped({UINT64_MAX, 2}), ONNXIFI_STATUS_UNSUPPORTED_SHAPE},
      {shaped({4}), ONNXIFI_STATUS_MISMATCHING_SHAPE},
  };
  for (const auto& [change, status] : cases) {
    const Descriptors x{describe("x", {2, 2}, x_.data())};
    const Descriptors y{describe("y", {2, 2}, y_.data())};
    Descriptors bad_x = x;
    Descriptors bad_y = y;
    change(bad_x[0]);
    change(bad_y[0]);
    EXPECT_EQ(init(relu().bytes(), bad_x), status);
    ASSERT_EQ(init(relu().bytes()), ONNXIFI_STATUS_SUCCESS);
    EXPECT_EQ(set_io(bad_x, y), status);
    EXPECT_EQ(set_io(x, bad_y), status);
  }
}

TEST_F(Onnxifi, SetGraphIO) {
  ASSERT_EQ(init(OnnxModel().input("x", "[n]").input("z", "[m]").node("y = Add(x, z)").output("y").bytes()),
            ONNXIFI_STATUS_SUCCESS);
  const auto x = describe("x", {2}, x_.data());
  const auto z = describe("z", {2}, x_.data());
  const auto y = describe("y", {2}, y_.data());
  EXPECT_EQ(onnxSetGraphIO(backend_, 1, &x, 1, &y), ONNXIFI_STATUS_INVALID_GRAPH);
  EXPECT_EQ(onnxSetGraphIO(graph_, 1, nullptr, 1, &y), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxSetGraphIO(graph_, 1, &x, 0, nullptr), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(set_io({x, z, x}, {y}), ONNXIFI_STATUS_INVALID_NAME);
  EXPECT_EQ(set_io({x}, {y}), ONNXIFI_STATUS_UNIDENTIFIED_NAME);
  EXPECT_EQ(set_io({x, describe("z", {3}, x_.data())}, {y}), ONNXIFI_STATUS_MISMATCHING_SHAPE);
  EXPECT_EQ(set_io({x, z}, {describe("y", {3}, y_.data())}), ONNXIFI_STATUS_MISMATCHING_SHAPE);
  EXPECT_EQ(set_io({z, x}, {y}), ONNXIFI_STATUS_SUCCESS);
}

TEST_F(Onnxifi, RunGraph) {
  ASSERT_EQ(init(relu().bytes()), ONNXIFI_STATUS_SUCCESS);
  onnxMemoryFenceV1 input = fence(new_event());
  onnxMemoryFenceV1 output = fence();
  const auto with = [&](onnxMemoryFenceV1 first, onnxMemoryFenceV1 second) {
    return onnxRunGraph(graph_, &first, &second);
  };
  EXPECT_EQ(with(input, output), ONNXIFI_STATUS_UNIDENTIFIED_NAME);
  ASSERT_EQ(set_io({describe("x", {2, 2}, x_.data())}, {describe("y", {2, 2}, y_.data())}), ONNXIFI_STATUS_SUCCESS);
  EXPECT_EQ(onnxRunGraph(backend_, &input, &output), ONNXIFI_STATUS_INVALID_GRAPH);
  EXPECT_EQ(onnxRunGraph(graph_, nullptr, &output), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(onnxRunGraph(graph_, &input, nullptr), ONNXIFI_STATUS_INVALID_POINTER);
  EXPECT_EQ(with(fence(), output), ONNXIFI_STATUS_INVALID_EVENT);
  const std::vector<std::pair<onnxMemoryFenceV1, onnxStatus>> cases{
      {{1, ONNXIFI_SYNCHRONIZATION_EVENT}, ONNXIFI_STATUS_UNSUPPORTED_TAG},
      {{ONNXIFI_TAG_MEMORY_FENCE_V1, 77}, ONNXIFI_STATUS_INVALID_FENCE_TYPE},
      {{ONNXIFI_TAG_MEMORY_FENCE_V1, ONNXIFI_SYNCHRONIZATION_IMPLICIT}, ONNXIFI_STATUS_UNSUPPORTED_FENCE_TYPE},
  };
  for (const auto& [wrong, status] : cases) {
    EXPECT_EQ(with(wrong, output), status);
    EXPECT_EQ(with(input, wrong), status);
  }
  EXPECT_EQ(set_io({}, {describe("y", {2, 2}, y_.data())}), ONNXIFI_STATUS_UNIDENTIFIED_NAME);
  EXPECT_EQ(with(input, output), ONNXIFI_STATUS_UNIDENTIFIED_NAME);
}

}  // namespace
}  // namespace mxflow::test
