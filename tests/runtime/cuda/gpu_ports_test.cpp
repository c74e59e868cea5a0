// Inputs and outputs in the GPU's memory, in C++ and in C.
#include <dlfcn.h>

#include "dfp-format/dfp/writer.h"
#include "mxflow/gpu.h"
#include "mxflow/mxflow.h"
#include "mxflow/state.h"
#include "tests/runtime/cuda/doubles/control.h"
#include "tests/support/devices.h"
#include "tests/support/harness.h"
#include "tests/support/networks.h"

namespace mxflow::gpu_ports {
namespace {

using test::fails_with;
using test::near;
using test::Tensors;

constexpr const char* kProduct = R"(graph (%x: float32[?0,16]) -> ("y") {
  %w = constant float32[16,16] random 1
  %y = matmul(%x, %w)
  yield %y
})";

std::byte* address_of(const GpuTensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.view().data));
}

TensorView view_of(const std::optional<GpuTensor>& output) { return output ? output->view() : TensorView(); }

class GpuPort : public ::testing::Test {
 protected:
  GpuPort() { open(kProduct); }

  void open(const std::string& text) {
    graph = std::move(ir::parse(text)[0]);
    session.emplace(test::load(*graph), SessionOptions{.device = "cuda"});
    give(test::random_inputs(*graph, 1, 3));
  }

  // Puts all ports on the GPU.
  void give(Tensors tensors) {
    inputs = std::move(tensors);
    uploaded.clear();
    views.clear();
    for (const Tensor& input : inputs)
      views.push_back(uploaded.emplace_back(GpuTensor::upload(0, input.view())).view());
    gpu = {std::vector(inputs.size(), true)};
    for (size_t port = 0; port < session->model().outputs.size(); ++port) gpu.outputs.emplace_back(GpuTensor());
  }

  void run(State* state = nullptr) { session->run(views, outputs, {.state = state, .gpu = &gpu}); }

  Tensors results() const {
    Tensors all;
    for (size_t port = 0; port < outputs.size(); ++port) {
      const std::optional<GpuTensor>& output = gpu.outputs[port];
      all.push_back(output ? download(0, output->view()) : Tensor(outputs[port].view()));
    }
    return all;
  }

  int64_t growth_in_a_frame(const char* name) {
    void* driver = dlopen((test::cuda_doubles() + "/libcuda.so.1").c_str(), RTLD_NOW);
    const auto count = reinterpret_cast<decltype(&cuda_double_count)>(dlsym(driver, "cuda_double_count"));
    const int64_t before = count(name);
    run();
    return count(name) - before;
  }

  test::ScopedVariable libraries{"MXFLOW_CUDA_LIBRARIES", test::cuda_doubles()};
  std::unique_ptr<ir::Graph> graph;
  std::optional<Session> session;
  Tensors inputs;
  std::vector<GpuTensor> uploaded;
  std::vector<TensorView> views;
  GpuPorts gpu;
  Tensors outputs;
};

TEST_F(GpuPort, ASteadyFrameMovesNothingAndFollowsTheDefaultStream) {
  session->run(test::views(inputs), outputs);
  run();
  run();
  for (const auto& [name, expected] : {std::pair{"bytes_uploaded", 0},
                                       {"bytes_downloaded", 0},
                                       {"bytes_copied", 0},
                                       {"cuMemAlloc", 0},
                                       {"graph_launches", 1},
                                       {"cuStreamSynchronize", 1},
                                       {"cuStreamWaitEvent", 1}}) {
    EXPECT_EQ(growth_in_a_frame(name), expected) << name;
  }
  EXPECT_EQ(outputs[0].element_count(), 0);
  session.reset();
  EXPECT_TRUE(near(results(), test::run(*graph, inputs)));
}

// The outputs are a kernel's, its repeat, its view, an input, a constant, the host's, an empty one, a branch's, a
// loop's, and one whose shape depends on the data.
TEST_F(GpuPort, EveryKindOfOutputComesOnEitherSide) {
  open(R"(graph (%x: float32[3,16], %is_first: bool[], %size: int64[1]) {
    %w = constant float32[16,16] random 1
    %y = matmul(%x, %w)
    %view = flatten(%y) {axis = 0}
    %axis = constant int64[] [1]
    %sums = cumulate(%x, %axis)
    %none = constant float32[0,16] []
    %empty = matmul(%none, %w)
    %picked, %passed = if(%is_first) {
      %a = matmul(%y, %w)
      yield %a, %x
    } {
      yield %y, %sums
    }
    %twice = constant int64[] [2]
    %yes = constant bool[] [1]
    %looped = loop(%twice, %yes, %picked) (%turn: int64[], %c: float32[3,16]) {
      %d = matmul(%c, %w)
      yield %yes, %d
    }
    %first = constant float32[1] [2.0]
    %spread = expand(%first, %size)
    yield %y, %y, %view, %x, %w, %sums, %empty, %picked, %passed, %looped, %spread
  })");
  for (uint32_t turn = 0; turn < 16; ++turn) {
    Tensors given = test::random_inputs(*graph, turn);
    given[1].elements<bool>()[0] = turn % 2 == 0;
    given[2].elements<int64_t>()[0] = turn * 40;
    give(std::move(given));
    const uint32_t on_host = turn < 2 ? 0 : turn * 2654435761U >> 8;
    for (size_t port = 0; port < inputs.size() + gpu.outputs.size(); ++port) {
      if ((on_host >> port & 1) == 0) continue;
      if (port >= inputs.size()) {
        gpu.outputs[port - inputs.size()].reset();
      } else {
        gpu.inputs[port] = false;
        views[port] = inputs[port].view();
      }
    }
    run();
    EXPECT_TRUE(near(results(), test::run(*graph, inputs))) << turn;
  }
}

TEST_F(GpuPort, AnInputIsCopiedIfItIsMisalignedOrAnOutput) {
  const dfp::Ints shape{2, 16};
  const Tensor shifted(TensorView{ElementType::kFloat32, shape, inputs[0].elements<float>().data() + 1});
  views[0] = {ElementType::kFloat32, shape, address_of(uploaded[0]) + sizeof(float)};
  EXPECT_EQ(growth_in_a_frame("bytes_copied"), shifted.bytes().size());
  inputs[0] = Tensor(shifted.view());
  inputs = test::run(*graph, inputs);
  EXPECT_TRUE(near(results(), inputs));
  views[0] = view_of(gpu.outputs[0]);
  run();
  EXPECT_TRUE(near(results(), test::run(*graph, inputs)));
}

// A small upload's source is kept, and the second sum takes the place of a large one.
TEST_F(GpuPort, TheHostWaitsForAnUploadOnlyToOverwriteItsSource) {
  open(R"(graph (%a: float32[?0,16], %b: float32[?0,16]) {
    %w = constant float32[16,16] random 1
    %axis = constant int64[] [1]
    %p = cumulate(%a, %axis)
    %first = matmul(%p, %w)
    %q = cumulate(%b, %axis)
    %second = matmul(%q, %w)
    yield %first, %second
  })");
  for (const auto& [rows, waits] : {std::pair{3, 1}, {2048, 2}}) {
    give(test::random_inputs(*graph, 1, rows));
    gpu.inputs.clear();
    views = test::views(inputs);
    run();
    EXPECT_EQ(growth_in_a_frame("cuStreamSynchronize"), waits);
    EXPECT_TRUE(near(results(), test::run(*graph, inputs)));
  }
}

TEST_F(GpuPort, AStateIsFedFromTheGpu) {
  State state(*session, {{"y", "x"}});
  run(&state);
  views[0] = {};
  run(&state);
  Tensors carried(1);
  state.read("x", carried[0]);
  EXPECT_TRUE(near(carried, test::run(*graph, test::run(*graph, inputs))));
}

TEST_F(GpuPort, TheCallersBufferIsWrittenInPlace) {
  const GpuTensor buffer = GpuTensor::upload(0, inputs[0].view());
  const size_t bytes = inputs[0].bytes().size();
  gpu.outputs[0] = GpuTensor::borrow(address_of(buffer), bytes);
  EXPECT_EQ(growth_in_a_frame("bytes_copied"), 0);
  EXPECT_TRUE(near(download(0, buffer.view()), test::run(*graph, inputs)[0]));

  gpu.outputs[0] = GpuTensor::borrow(address_of(buffer), bytes - 1);
  EXPECT_TRUE(fails_with("its buffer has 191", [&] { run(); }));
  EXPECT_TRUE(fails_with("multiple of 64", [&] { GpuTensor::borrow(address_of(buffer) + 4, 4); }));
  open("graph (%x: float32[2]) { yield %x, %x }");
  for (std::optional<GpuTensor>& output : gpu.outputs) output = GpuTensor::borrow(address_of(buffer), bytes);
  EXPECT_TRUE(fails_with("overlaps that of output 0", [&] { run(); }));
}

TEST_F(GpuPort, WhatIsNotOnThisGpuIsRefused) {
  const TensorView right = std::exchange(views[0], inputs[0].view());
  EXPECT_TRUE(fails_with("does not lie in the memory of the session's GPU", [&] { run(); }));
  EXPECT_TRUE(fails_with("does not lie in the memory of cuda:0", [&] { download(0, views[0]); }));
  EXPECT_TRUE(fails_with("no device 'cuda:9'", [&] { download(9, right); }));
  const dfp::Ints longer{1 << 20, 16};
  views[0] = {right.type, longer, right.data};
  EXPECT_TRUE(fails_with("does not lie in the memory", [&] { run(); }));

  views[0] = right;
  gpu.outputs[0] = GpuTensor::borrow(inputs[0].bytes().data(), inputs[0].bytes().size());
  EXPECT_TRUE(fails_with("output 'y': its buffer is not in the memory", [&] { run(); }));
  gpu.outputs.resize(2);
  EXPECT_TRUE(fails_with("has 1 inputs and 1 outputs", [&] { run(); }));

  for (const char* device : {"cpu", "opencl"}) {
    session.emplace(test::load(*graph), SessionOptions{.device = device});
    give(test::random_inputs(*graph));
    EXPECT_TRUE(fails_with("only a session on the cuda device", [&] { run(); }));
    gpu.inputs.clear();
    views = test::views(inputs);
    EXPECT_TRUE(fails_with("output 'y': only a session on the cuda device", [&] { run(); }));
  }
}

TEST_F(GpuPort, CHasThemToo) {
  const std::vector<std::byte> file = dfp::write_bytes({{*graph}});
  mxflow_program* program = nullptr;
  ASSERT_EQ(mxflow_program_load_memory(file.data(), file.size(), &program), MXFLOW_OK);
  const mxflow_session_options on_cuda{.struct_size = sizeof on_cuda, .device = "cuda"};
  mxflow_session* handle = nullptr;
  ASSERT_EQ(mxflow_session_open(program, &on_cuda, &handle), MXFLOW_OK);
  mxflow_run_options options{.struct_size = sizeof options};
  mxflow_tensors* on_host = nullptr;
  ASSERT_EQ(mxflow_tensors_create(&on_host), MXFLOW_OK);
  ASSERT_EQ(mxflow_gpu_ports_create(handle, &options.gpu), MXFLOW_OK);

  mxflow_view y{};
  EXPECT_EQ(mxflow_gpu_ports_get_output(options.gpu, 0, &y), MXFLOW_INVALID);
  EXPECT_EQ(mxflow_gpu_ports_set_input(options.gpu, 1), MXFLOW_INVALID);
  EXPECT_EQ(mxflow_gpu_ports_set_output(options.gpu, 1, nullptr, 0), MXFLOW_INVALID);
  EXPECT_EQ(mxflow_gpu_ports_set_input(options.gpu, 0), MXFLOW_OK);
  const GpuTensor buffer = GpuTensor::upload(0, inputs[0].view());
  const mxflow_view x{MXFLOW_FLOAT32, 2, views[0].shape.data(), views[0].data};
  for (std::byte* address : {address_of(buffer), static_cast<std::byte*>(nullptr)}) {
    EXPECT_EQ(mxflow_gpu_ports_set_output(options.gpu, 0, address, inputs[0].bytes().size()), MXFLOW_OK);
    EXPECT_EQ(mxflow_session_run(handle, &x, 1, on_host, &options), MXFLOW_OK);
    ASSERT_EQ(mxflow_gpu_ports_get_output(options.gpu, 0, &y), MXFLOW_OK);
    EXPECT_EQ(y.data == buffer.view().data, address != nullptr);
    EXPECT_TRUE(near(download(0, {ElementType::kFloat32, {y.shape, y.rank}, y.data}), test::run(*graph, inputs)[0]));
  }
  mxflow_gpu_ports_free(options.gpu);
  mxflow_tensors_free(on_host);
  mxflow_session_free(handle);
  mxflow_program_free(program);
}

}  // namespace
}  // namespace mxflow::gpu_ports
