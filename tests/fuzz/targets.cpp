// The parsers under fuzzing.
#include "tests/fuzz/targets.h"

#include <array>
#include <cstring>

#include "compiler/ir/text.h"
#include "dfp-format/accelerator/image.h"
#include "dfp-format/base/limits.h"
#include "dfp-format/dfp/container.h"
#include "dfp_generated.h"
#include "mxflow/compiler.h"
#include "runtime/virtual-driver/pipeline.h"
#include "tests/fuzz/mutation.h"
#include "tests/support/harness.h"
#include "tools/inputs/npy.h"

namespace mxflow::fuzz {
namespace {

// Tight, so that a file that asks for much is soon done with.
constexpr Limits kLimits{.max_memory = 8 << 20, .timeout_ms = 200};

std::span<const std::byte> bytes_of(std::string_view file) { return std::as_bytes(std::span(file)); }

// So that a mutation gets past them.
std::vector<std::byte> with_checksums(std::string_view file) {
  std::vector<std::byte> bytes(bytes_of(file).begin(), bytes_of(file).end());
  uint32_t prefix = 0;
  if (bytes.size() >= sizeof prefix) std::memcpy(&prefix, bytes.data(), sizeof prefix);
  const uint64_t size = uint64_t{prefix} + sizeof prefix;
  if (size + sizeof(uint64_t) > bytes.size()) return bytes;
  const auto seal = [&](std::byte* place, uint64_t offset, uint64_t count) {
    const uint64_t sum = dfp::checksum(std::span(bytes).subspan(offset, count));
    std::memcpy(place, &sum, sizeof sum);
  };
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size, 200, size / 4);
  const auto* segments =
      fb::VerifySizePrefixedProgramBuffer(verifier) ? fb::GetSizePrefixedProgram(bytes.data())->segments() : nullptr;
  for (size_t index = 0, count = segments != nullptr ? segments->size() : 0; index < count; ++index) {
    auto* stored = reinterpret_cast<std::byte*>(const_cast<uint8_t*>(segments->Data())) + index * sizeof(fb::Segment);
    std::array<uint64_t, 2> place{};
    std::memcpy(place.data(), stored, sizeof place);
    const uint64_t start = dfp::segments_start(size) + place[0];
    if (start <= bytes.size() && place[1] <= bytes.size() - start) seal(stored + sizeof place, start, place[1]);
  }
  seal(&bytes[size], 0, size);
  return bytes;
}

// Open sizes and the elements follow from the file, so that a finding repeats.
void run_frames(const Program& program, const std::string& device, size_t model, Random random) {
  Session session(program, {.device = device, .model = model, .threads = 1, .limits = kLimits});
  std::vector<Tensor> outputs;
  for (int frame = 0; frame < 2; ++frame) {
    const auto open_size = static_cast<int64_t>(random() % 5);
    test::Tensors inputs;
    for (const Port& port : session.model().inputs) {
      dfp::Ints shape;
      for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>(random() % 5)))
        shape.push_back(dimension.size.value_or(open_size));
      if (dfp::element_count(shape) > 1 << 16) return;
      inputs.push_back(ir::random_tensor(port.type, shape, random()));
    }
    session.run(test::views(inputs), outputs);
  }
}

void run_program(const Program& program, std::string_view file) {
  if (program.is_vendor_dfp()) return;
  const ProgramReport report = report_on(program);
  const Random random(dfp::checksum(bytes_of(file)));
  std::exception_ptr refusal;
  for (size_t model = 0; model < std::min<size_t>(program.models().size(), 2); ++model) {
    for (const std::string device : {"cpu", "reference", "sim"}) {
      try {
        if (device != "sim" || report.models[model].estimate) run_frames(program, device, model, random);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kInternal) throw;
        refusal = std::current_exception();
      }
    }
  }
  if (refusal) std::rethrow_exception(refusal);
}

// What the compiler writes, the runtime must read.
void run_compilation(const Compilation& compilation, std::string_view file) {
  compilation.ir();
  std::optional<Program> program;
  try {
    program = Program::from_bytes(compilation.bytes());
  } catch (const Error& error) {
    fail(error.kind() == ErrorKind::kResource ? error.kind() : ErrorKind::kInternal, "{}", error.what());
  }
  run_program(*program, file);
}

CompileOptions options_for(std::string_view file) {
  const uint64_t choice = dfp::checksum(bytes_of(file)) % 16;
  CompileOptions options{
      .dense = choice == 0, .precision = choice == 1 ? Precision::kFp16 : Precision::kFp32, .limits = kLimits};
  if (choice == 2) options.passes.emplace();
  return options;
}

void run_onnx(std::string_view file) {
  run_compilation(compile_bytes({{"model", bytes_of(file)}}, options_for(file)), file);
}

void run_ir(std::string_view file) {
  static const test::TemporaryFolder folder;
  run_compilation(compile({folder.write("model.mxir", file)}, options_for(file)), file);
}

void run_dfp(std::string_view file) { run_program(Program::from_bytes(with_checksums(file)), file); }

// As the virtual driver takes it.
void run_image(std::string_view file) {
  const std::string_view header = file.substr(0, mxa::kImageHeaderBytes);
  std::vector<std::byte> bytes = with_checksums(file.substr(header.size()));
  bytes.insert(bytes.begin(), bytes_of(header).begin(), bytes_of(header).end());
  const dfp::Mapping image = mxa::read_image(bytes);
  for (size_t index = 0; index < std::min<size_t>(image.partitions.size(), 2); ++index) {
    virtual_driver::Pipeline pipeline(image, index, image.chips, 1, kLimits, {});
    pipeline.enable(true);
    const ir::Graph& graph = image.partitions[index].graph;
    const auto frame_for = [](const mxa::WirePort& port) {
      Tensor frame(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(port.bytes())});
      std::ranges::fill(frame.bytes(), std::byte{0x3f});
      return frame;
    };
    for (size_t flow = 0; flow < graph.input_names.size(); ++flow)
      pipeline.send(flow, frame_for(pipeline.input(flow)).bytes().data(), 10);
    for (size_t flow = 0; flow < graph.output_names.size(); ++flow)
      pipeline.receive(flow, frame_for(pipeline.output(flow)).bytes().data(), 10);
  }
}

void run_npy(std::string_view file) { dfp::to_doubles(tools::parse_npy(file).view()); }

constexpr std::array kTargets{Target{"onnx", run_onnx, mutate_onnx}, Target{"dfp", run_dfp, mutate_dfp},
                              Target{"image", run_image, mutate_image}, Target{"ir", run_ir, mutate_ir},
                              Target{"npy", run_npy, nullptr}};

}  // namespace

std::span<const Target> targets() { return kTargets; }

bool try_file(const Target& target, std::string_view file) {
  try {
    const dfp::Allowance allowance = dfp::Allowance::of(kLimits);
    const dfp::LimitScope scope(allowance);
    target.run(file);
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInternal) throw;
    return false;
  }
}

}  // namespace mxflow::fuzz
