// Loading a compiled program and running it.
//
//   mxflow::Session session(mxflow::Program::load("model.dfp"));
//   std::vector<mxflow::Tensor> outputs;
//   session.run(inputs, outputs);
//
// Every function throws mxflow::Error on failure.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "mxflow/error.h"
#include "mxflow/limits.h"
#include "mxflow/metadata.h"
#include "mxflow/preprocessing.h"
#include "mxflow/spatial_axis.h"
#include "mxflow/tensor.h"

namespace mxflow {

namespace runtime {
struct Contents;
struct SessionParts;
}  // namespace runtime

class State;
struct GpuPorts;

struct Dimension {
  std::optional<int64_t> size;  // Absent if the dimension is open.
  std::string name;             // The model's name for an open dimension. It may be empty.
};

// An input or output, under the name, type and layout that the ONNX model gave it.
//
// A sequence NAME is the two ports NAME#elements and NAME#shapes, and an optional is followed by NAME#present.
struct Port {
  std::string name;
  ElementType type = ElementType::kFloat32;
  std::optional<std::vector<Dimension>> shape;  // Absent if even the rank is open.
  // What the ONNX model says of an output's shape, if anything. Nothing checks it, so size no buffer by it.
  std::vector<Dimension> declared_shape;
};

// Such as "float32[batch,3,224,224]", with "?" for an open dimension that has no name.
MXFLOW_API std::string describe_type(const Port& port);

struct ModelInfo {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Metadata metadata;
  std::vector<SpatialAxis> spatial_axes;       // In the order of the first input's axes.
  std::optional<Preprocessing> preprocessing;  // Absent if the compiler was told none.
};

// A verified DFP. It is immutable: copies share it, and any thread may use it.
class MXFLOW_API Program {
 public:
  // Keeps the file open. A Session reads and verifies the weights that it needs.
  static Program load(const std::string& path);
  static Program from_bytes(std::vector<std::byte> bytes);
  // Without a copy. The bytes must stay as they are for as long as the Program or a copy of it lives.
  static Program borrow(std::span<const std::byte> bytes);
  // A move copies too, so a Program is never empty.
  Program(const Program&) = default;
  Program& operator=(const Program&) = default;

  // Empty for a vendor's DFP, whose ports only a Session can tell.
  const std::vector<ModelInfo>& models() const&;
  std::vector<ModelInfo> models() const&& { return models(); }  // A temporary gives a copy, which outlives it.
  // Whether it comes from MemryX's own compiler. Only the vendor's driver can run such a program.
  bool is_vendor_dfp() const;

 private:
  friend struct runtime::Contents;
  MXFLOW_PRIVATE explicit Program(std::shared_ptr<const runtime::Contents> contents);

  std::shared_ptr<const runtime::Contents> contents_;
};

// One kernel call in a frame.
struct Layer {
  std::string name;       // The first ONNX node that it came from.
  std::string operators;  // The ONNX operators that it covers, such as "Conv+Relu".
  std::string kernel;     // Such as "depthwise 3x3/2".
  std::vector<int64_t> output_shape;
  double flops = 0;    // A multiply-add counts as two.
  double bytes = 0;    // Of its inputs, weights and outputs.
  std::string device;  // "opencl" or "cuda" for a GPU's kernels and for an "upload" or "download". Otherwise empty.
};

struct LayerRun {
  // Tells the layers of a model apart, and rises along the graph. A layer in a loop runs many times in a frame, and one
  // in a branch perhaps never.
  size_t id;
  const Layer& layer;
  // On a GPU, they lie as far apart as its own clock says.
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

// The first two end a frame early. Both take effect between layers. Neither interrupts a wait for a device.
struct RunOptions {
  // A request, from any thread, makes the frame throw an Error of the kind kCancelled.
  std::stop_token stop;
  // Called about every 100 ms on the thread that runs the frame, which ends with whatever it throws.
  std::function<void()> poll;
  // What the frame takes from earlier ones, and leaves for later ones. See mxflow/state.h.
  State* state = nullptr;
  // The inputs and outputs that lie in a GPU's memory. See mxflow/gpu.h.
  GpuPorts* gpu = nullptr;
};

// One for each output. It is absent if only running can tell.
using OutputShapes = std::vector<std::optional<std::vector<int64_t>>>;

// Runs one frame at a time. Streams run side by side, and a second thread that enters a busy one gets an Error.
//
// Inputs come in the order of ModelInfo::inputs. They are read in place, so they must not change during the frame.
// An input may be a view of one of `outputs`, from the frame before; the view is no longer valid after this frame.
// Each output's memory is reused when it is large enough. One from Tensor::borrow is written in place, and must overlap
// no input or other output. After an error the outputs are unspecified, and the stream still works.
//
// It may gain methods, so do not derive from it.
class MXFLOW_API Stream {
 public:
  virtual ~Stream() = default;

  // Checks the inputs and reshapes the stream for them, which a frame with new shapes otherwise does. It reads none of
  // their elements.
  virtual OutputShapes prepare(std::span<const TensorView> inputs) = 0;

  // Runs a frame to its end, with the calling thread as one of the stream's.
  virtual void run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs,
                   const RunOptions& options = {}) = 0;

  // Starts a frame and returns. Leave the inputs' elements and `outputs` alone until `wait` returns.
  virtual void submit(std::span<const TensorView> inputs, std::vector<Tensor>& outputs,
                      const RunOptions& options = {}) = 0;
  // Waits for the submitted frame, if there is one, and throws its error, if it had one.
  virtual void wait() = 0;

  // Starts the numbers of the model's random operators afresh. They differ from frame to frame, and follow from the
  // seed, which comes from Session::seed until this is called.
  virtual void seed(uint64_t seed) = 0;

  // Has `observer` called after each layer of later frames, on the thread that runs them. An empty one stops that.
  virtual void observe(std::function<void(const LayerRun&)> observer) = 0;
};

struct SessionOptions {
  std::string device = "auto";  // From `device_names()` or `list_devices()`, or such as "mxa:0,2".
  size_t model = 0;             // An index into Program::models().
  int threads = 0;              // In all, shared among the streams. 0 takes what the process may use.
  int streams = 1;
  // Lets the CPU use Winograd's convolution and inner product where those are faster. They round more, the first up to
  // 15 times, and it takes more memory for weights.
  bool winograd = true;
  // How long the accelerator may take over any one call before the frame fails.
  int device_timeout_ms = 30'000;
  // Unless it is 0, a program that was compiled for another number of chips is an error on the accelerator.
  int chips = 0;
  // Lets a GPU multiply by constant weights in half precision, if it can. An input beyond 65,504 then overflows.
  bool half = false;
  // Weights that sessions share count for the first of them.
  Limits limits;
  // Lets an NVIDIA GPU round the factors of float32 products to 10 bits after the point, for its tensor cores.
  bool tf32 = false;
};

// What SessionOptions::device accepts.
MXFLOW_API std::vector<std::string> device_names();

struct DeviceInfo {
  std::string name;     // Such as "cpu" or "opencl:0".
  std::string detail;   // For people.
  std::string problem;  // Why it cannot be used. Empty if it can.
};

// The devices of this system. It loads their drivers.
MXFLOW_API std::vector<DeviceInfo> list_devices();

// One model of a program, made ready on one device. It does not need the Program or its file afterwards. Sessions of
// one Program and its copies share their weights, and any thread may open one.
//
// Any threads may call it at once, but it must outlive their calls. Destroying it waits for submitted frames.
// After a move, the old one can only be assigned to or destroyed.
//
// On the accelerator, the sessions of one program share a module of chips, which stays locked while any lives. After
// an error from the accelerator itself, a session's frames all fail, and it takes a new session to go on.
class MXFLOW_API Session {
 public:
  explicit Session(const Program& program, const SessionOptions& options = {});
  ~Session();
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;

  // The ports on this device. On the accelerator, an open batch is 1.
  const ModelInfo& model() const&;
  ModelInfo model() const&& { return model(); }
  // The device in use, never "auto".
  const std::string& device() const;
  // What it computes with, such as "avx2".
  const std::string& device_detail() const;
  // Why "auto" passed over a driver that it found, why an option has no effect, or what a GPU lacks. Often empty.
  const std::string& device_note() const;
  int threads() const;
  int streams() const;

  // As Stream::run, on the first stream to be free. Callers take their turns in order.
  void run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options = {});
  // Gives each stream a seed of its own, and the first one this. No frame may be running. A session starts with 0.
  void seed(uint64_t seed);
  // The session owns the stream. Use either the streams, or `run` and connections, at any one time.
  Stream& stream(int index);

 private:
  friend struct runtime::SessionParts;
  std::unique_ptr<runtime::SessionParts> parts_;
};

}  // namespace mxflow
