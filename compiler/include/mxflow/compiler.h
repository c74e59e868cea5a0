// Compiling ONNX models into a Dataflow Program.
//
//   mxflow::compile({"model.onnx"}).write("model.dfp");
//
// Every function throws mxflow::Error on failure. Any threads may compile at once, and may share a Compilation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mxflow/error.h"
#include "mxflow/report.h"
#include "mxflow/runtime.h"
#include "mxflow/task.h"

namespace mxflow {

// A finished step of the compilation: "import", "dense", the name of a pass, "last_step", "precision", "tune", "task",
// or "map", which is for all models at once.
struct Stage {
  std::string_view model;
  std::string_view name;
  double milliseconds = 0;
  size_t nodes = 0;  // In the graph afterwards.
};

// Pins an input's shape, or replaces the one that the model gives it.
struct InputShape {
  std::string name;                           // May be empty if the model has one input.
  std::vector<std::optional<int64_t>> sizes;  // An absent size is open.
};

// What a DFP carries.
enum class Target {
  kAll,  // The models in float, and the mapping of those that can be mapped onto the accelerator.
  kCpu,  // No mapping.
  kMxa,  // The mapping alone. It is an error if a model cannot be mapped.
};

// The widths of weights on the accelerator: 4, 8 or 16 bits.
struct WeightBits {
  int others = 8;
  std::map<std::string, int> layers;  // By LayerReport::name.
  // In place of those, gives each layer the bits that lose least on the calibration's samples, within the chips.
  bool is_automatic = false;
};

// Of the weights for the CPU. The accelerator's mapping is always made from the float32 ones.
enum class Precision {
  kFp32,
  kFp16,         // Stored in half, and computed in float32.
  kInt8,         // With a scale for each channel. The layers' inputs become 8-bit too.
  kBf16,         // Stored in bfloat16, and computed in float32.
  kInt8Weights,  // Computed in float32.
  kInt4,         // Likewise. Matrices and tables have 4 bits, in blocks of 32, and other layers 8.
};

// How int8 finds the range of a layer's input from the samples.
enum class RangeMethod {
  kMinMax,
  kPercentile,  // Leaves out the 0.001% at each end, and then adds a quarter.
  kEntropy,     // The range whose levels have the least Kullback-Leibler divergence from the values.
};

// The inputs of one frame, in the model's order.
using Sample = std::vector<Tensor>;

struct CalibrationOptions {
  // Asked once for each model. int8 and automatic weight bits need it, and the other precisions measure their error
  // with it. int8 keeps every fourth sample, or else the last of several, from the calibration to measure the error on.
  std::function<std::vector<Sample>(const ModelInfo&)> samples;
  RangeMethod method = RangeMethod::kPercentile;
  // The layers that lose most stay float32, until no output's error on the kept samples is above this.
  std::optional<double> max_error;
  // For that and for automatic weight bits, each layer is tried alone. This is told the layers done, and all.
  std::function<void(size_t, size_t)> on_progress;
};

struct CompileOptions {
  // These four apply to every ONNX model given. They name tensors of its outermost graph.
  // Tensors that become inputs, in place of the nodes that compute them. The model's own stay if they are still needed.
  std::vector<std::string> inputs;
  // The outputs, in place of the model's own.
  std::vector<std::string> outputs;
  std::vector<InputShape> input_shapes;
  // Inputs that become constants, such as weights that are kept apart from the model. They are copied.
  std::map<std::string, TensorView> constants;

  // Rewrites a network of unpadded convolution and pooling to predict at every position of its first input. The spatial
  // sizes become open, unless `input_shapes` gives them.
  bool dense = false;

  Precision precision = Precision::kFp32;
  CalibrationOptions calibration;

  Target target = Target::kAll;
  int chips = 0;  // 1, 2, 3, 4, 8, 12 or 16. 0 takes the fewest that fit.
  WeightBits weight_bits;

  Limits limits;

  // The passes to run, in order, in place of the usual ones.
  std::optional<std::vector<std::string>> passes;
  std::function<void(const Stage&)> on_stage;

  // Asked once for each model, before its samples. The DFP keeps the answer.
  std::function<std::optional<Preprocessing>(const ModelInfo&)> preprocessing;

  // A request, from any thread, makes the compilation throw an Error of the kind kCancelled.
  std::stop_token stop;

  // Lets matrix products round their inputs: to 8 bits if their weights are in blocks, and to bfloat16 if those are so.
  bool narrow_arithmetic = false;

  // Outputs that keep only their last step: the last index of the axis before their last one. What only the other steps
  // needed is not computed, such as a language model's logits for a prompt. It applies to every model given.
  std::vector<std::string> last_step;

  // Called before each file of external data is first read, with the location that the model gives it.
  std::function<void(const std::string&)> on_external_data;

  // Times the ways to compute each layer on this machine, and stores those that beat the cost model's choice. No size
  // of an input may be open but the first.
  bool tune = false;

  // For every ONNX model given. It takes the place of `preprocessing`. Calibration sees the network alone.
  std::optional<Task> task;

  // The external data of the models in memory, by location. It is read in place, so it must outlive the Compilation.
  std::map<std::string, std::span<const std::byte>> external_data;
};

// An output's error is the root mean square of its difference from float32, over the spread of the float32 values: the
// root mean square of their distance from their sample's mean. So an offset that a classifier's logits share does not
// count. An output with one value for each sample has its spread across the samples, or failing that its magnitude.

// How often a classifier's best class is float32's. It is for a model's first output that is a list of scores, or one
// label, for each sample.
struct Agreement {
  size_t output = 0;  // Its index.
  size_t kept = 0;
  size_t answers = 0;

  double share() const { return static_cast<double>(kept) / static_cast<double>(answers); }
};

// What a precision did to a model.
struct PrecisionReport {
  struct Exception {
    std::string layer;
    std::string reason;
  };

  size_t layers = 0;                    // With float32 weights, before.
  std::vector<Exception> float_layers;  // Those that keep them.
  std::vector<Exception> float_inputs;  // Those whose weights are int8, but whose samples gave their input no range.
  size_t calibration_samples = 0;
  size_t test_samples = 0;            // If 0, the errors are from the one sample that it calibrated on.
  std::vector<double> output_errors;  // Empty without samples.
  std::optional<Agreement> top1;
  double weight_error = 0;  // The root mean square of a layer's rounding, over that of its weights, in the worst layer.
  size_t byte_layers = 0;   // Those to which int4 gave 8 bits.
};

// What a model loses on the accelerator with the bits that were chosen for it.
struct ChosenBitsReport {
  size_t samples = 0;
  std::vector<double> output_errors;
  std::optional<Agreement> top1;
};

struct TuningReport {
  size_t choices = 0;   // Layers that are alike share one.
  double speed_up = 1;  // Of a frame, over the cost model's choices.
};

struct TaskReport {
  Task task;          // With all that was left to the model filled in.
  ModelInfo network;  // Inside the task. The rest of the summary is of that alone.
  bool adds_softmax = false;
};

struct ModelSummary {
  ModelInfo info;
  size_t source_nodes = 0;  // In the file that was read.
  size_t kernels = 0;       // Nodes that compute or copy in a frame. A fused group is one, and a reshape none.
  uint64_t weight_bytes = 0;
  std::optional<double> flops;                  // Of one frame; absent while a shape is open.
  std::optional<PrecisionReport> precision;     // Absent for fp32.
  std::optional<ChosenBitsReport> chosen_bits;  // If WeightBits::is_automatic, and the model is mapped.
  std::optional<TuningReport> tuning;           // If it was asked for.
  std::optional<TaskReport> task;               // Likewise.

  const ModelInfo& network() const { return task ? task->network : info; }
};

// An ONNX model in memory, with any external data in CompileOptions::external_data. It is read only during the call.
struct ModelBytes {
  std::string name;
  std::span<const std::byte> bytes;
};

// A path, or a model in memory.
using ModelSource = std::variant<std::string, ModelBytes>;

// The compiled models, ready to be written as one DFP. After a move, the old one can only be assigned to or destroyed.
class MXFLOW_API Compilation {
 public:
  ~Compilation();
  Compilation(Compilation&&) noexcept;
  Compilation& operator=(Compilation&&) noexcept;

  const std::vector<ModelSummary>& models() const&;
  std::vector<ModelSummary> models() const&& { return models(); }  // A temporary gives a copy, which outlives it.
  // As `report_on` gives for the DFP.
  ProgramReport report() const;
  // The optimised graphs as text, for people. Large constants are left out.
  std::string ir() const;
  // The files that were compiled, with the models' external data.
  std::vector<std::string> sources() const;
  // Writes the DFP whole or not at all, and returns its size. It replaces only a DFP or text, and none of the sources.
  uint64_t write(const std::string& path) const;
  // For Program::from_bytes.
  std::vector<std::byte> bytes() const;
  // The same in memory of the caller's, for Program::borrow. `allocate` is called once, with the size.
  void write_into(const std::function<std::span<std::byte>(size_t)>& allocate) const;
  // The same in order, a part at a time.
  void write_to(const std::function<void(std::span<const std::byte>)>& sink) const;

 private:
  friend Compilation compile_sources(const std::vector<ModelSource>& models, const CompileOptions& options);
  struct State;
  MXFLOW_PRIVATE explicit Compilation(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Each path is an ONNX model or, if it ends in ".mxir", the IR's text.
MXFLOW_API Compilation compile(const std::vector<std::string>& paths, const CompileOptions& options = {});

MXFLOW_API Compilation compile_bytes(const std::vector<ModelBytes>& models, const CompileOptions& options = {});

// For a list with both kinds.
MXFLOW_API Compilation compile_sources(const std::vector<ModelSource>& models, const CompileOptions& options = {});

// The names that CompileOptions::passes accepts.
MXFLOW_API std::vector<std::string> pass_names();

}  // namespace mxflow
