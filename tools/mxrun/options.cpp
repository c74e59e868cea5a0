// mxrun's command line.
#include "tools/mxrun/options.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "mxflow/runtime.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/cli/limits.h"
#include "tools/cli/words.h"
#include "tools/inputs/flags.h"

namespace mxflow::tools {
namespace {

constexpr int64_t kMostThreads = 1024;
constexpr int64_t kMostFrames = 1'000'000'000'000;

constexpr const char* kExamples = R"(  mxrun model.dfp --frames 1000
  mxrun model.dfp --streams 4 --json
  mxrun model.dfp --input photo.jpg --mean 127 --std 128 --frames 1 --output-dir out
  mxrun imagenet.dfp --input photo.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --pixel-range 0..1
  mxrun model.dfp --input ids=ids.npy --input mask=mask.npy --expect out
  mxrun model.dfp --input inputs.npz --output-dir out
  mxrun model.dfp --input photos --output-dir out
  mxrun vad.dfp --input audio=chunks --feedback state_out=state --output-dir out
  mxrun model.dfp --profile --trace trace.json
  mxrun model.dfp --device sim --input photo.jpg --output-dir out
  mxrun two_models.dfp --device mxa:0,1 --streams 6
  mxrun --list-devices
  mxrun model.dfp --device cuda --half --streams 2

MXFLOW_ISA caps the instruction set: amx, avx512_bf16, avx512_vnni, avx512, avx2_vnni, avx2,
neon_i8mm, neon_dot or portable.
MXFLOW_DRIVER names the accelerator's driver library, and MXFLOW_OPENCL_LIBRARY the OpenCL library.
MXFLOW_CUDA_LIBRARIES lists folders with NVIDIA's libraries.
MXFLOW_CACHE is the folder for packed weights and compiled GPU kernels (default ~/.cache/mxflow),
or 'off'. MXFLOW_CACHE_SIZE bounds it (default 16G).)";

std::string device_choices() {
  return fmt::format("{}, mxa:N,..., sim:N,..., opencl:N, cuda:N", fmt::join(device_names(), ", "));
}

std::string device_named(const std::string& name) {
  const std::vector<std::string> names = device_names();
  const bool is_numbered = (name.starts_with("opencl:") || name.starts_with("cuda:")) &&
                           parse_integer(name.substr(name.find(':') + 1)).value_or(-1) >= 0;
  const bool has_modules = name.starts_with("mxa:") || name.starts_with("sim:");
  if (!is_numbered && !has_modules && std::count(names.begin(), names.end(), name) == 0) {
    throw UsageError(fmt::format("{} is not one of {}", quote(name), device_choices()));
  }
  return name;
}

void print_devices() {
  std::vector<std::vector<std::string>> rows{{"device", "what it is"}};
  for (const auto& [name, detail, problem] : list_devices()) {
    rows.push_back({name, problem.empty()
                              ? detail
                              : fmt::format("{}{}not available: {}", detail, detail.empty() ? "" : "; ", problem)});
  }
  print(format_table(rows, "<<"));
}

void declare_running(CommandLine& line, RunOptions& options) {
  line.text("--model", "K",
            "One of the program's models: an index from 0, or a name\n(default: all at once, or 0 with flags for "
            "inputs, outputs or layers)",
            options.model);
  line.option("--device", "NAME", fmt::format("One of {} (default auto)", device_choices()),
              [&](const std::string& name) { options.device = device_named(name); });
  line.action("--list-devices", "Print this system's devices", print_devices);
  line.flag("--half", "Let a GPU compute in half precision", options.half);
  line.flag("--tf32", "Let an NVIDIA GPU multiply in TF32", options.tf32);
  line.integer("--device-timeout", "MS", "How long the accelerator may take to answer (default 30000)",
               options.device_timeout_ms, 1, INT32_MAX);
  line.option("--chips", "N", "Refuse a vendor's DFP that was compiled for another number of chips",
              [&](const std::string& value) { options.chips = parse_chips(value); });
  line.integer("--threads", "T", "Threads in all (default: one for each core)", options.threads, 0, kMostThreads);
  line.integer("--streams", "S", "Frames in flight; more give throughput (default 1)", options.streams, 1,
               kMostThreads);
  line.flag("--no-winograd", "Multiply the plain way: slower, but a little more exact", options.no_winograd);
  line.integer("--frames", "N", "Timed frames (default 100, or one for each file of a folder)", options.frames, 1,
               kMostFrames);
  line.integer("--warmup", "W", "Untimed frames before them (default 3)", options.warmup, 0, kMostFrames);
}

void declare_feedback(CommandLine& line, RunOptions& options) {
  line.list("--feedback", "OUTPUT=INPUT",
            "Feed an output to the next frame's input, which starts as zeros unless given",
            [&](const std::string& value) {
              if (value.find('=') == std::string::npos) throw UsageError(quote(value) + " is not OUTPUT=INPUT");
              options.feedback.push_back(value);
            });
}

void declare_results(CommandLine& line, RunOptions& options) {
  line.text("--output-dir", "DIR",
            "Write the last frame's outputs as output_0.npy, ...\nWith a folder of inputs, each file's go to DIR/<file "
            "name>/",
            options.outputs.folder);
  line.text("--expect", "DIR", "Compare the outputs with such a folder, and fail if they differ",
            options.outputs.expect_folder);
  line.option("--tolerance", "X", "As a share of the largest expected value (default 3e-4; 0 for integers)",
              [&](const std::string& value) {
                options.outputs.tolerance = parse_number(value);
                if (options.outputs.tolerance.value_or(-1) < 0) {
                  throw UsageError(quote(value) + " is not a number of 0 or more");
                }
              });
  line.flag("--profile", "Report the time and GFLOP/s of each layer", options.profile);
  line.text("--trace", "FILE", "Write a trace of frames and layers, which Perfetto opens", options.trace);
  line.flag("--json", "Print the result as one JSON object", options.json);
}

}  // namespace

std::optional<RunOptions> parse_run_options(int argc, const char* const* argv) {
  RunOptions options;
  CommandLine line("mxrun", "Runs a Dataflow Program (DFP) that mxcc compiled, and measures its speed.", kExamples);
  line.operand("PROGRAM", "The DFP to run", options.program);
  declare_running(line, options);
  declare_inputs(line, options.inputs);
  declare_feedback(line, options);
  declare_limits(line, "a frame", options.limits);
  declare_results(line, options);
  if (!line.parse(argc, argv)) return std::nullopt;
  if (options.outputs.tolerance && options.outputs.expect_folder.empty()) {
    throw UsageError("--tolerance needs --expect");
  }
  if (dfp::same_file(options.outputs.folder, options.outputs.expect_folder)) {
    throw UsageError("--output-dir would overwrite the files that --expect names");
  }
  if (!options.feedback.empty() && options.streams > 1) {
    throw UsageError("--feedback makes each frame wait for the one before, so it needs --streams 1");
  }
  return options;
}

}  // namespace mxflow::tools
