// mxcc: compiles ONNX models into a Dataflow Program.
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "mxflow/compiler.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/limits.h"
#include "tools/cli/paths.h"
#include "tools/cli/report_json.h"
#include "tools/cli/report_text.h"
#include "tools/cli/tensor_arguments.h"
#include "tools/cli/weight_bits_file.h"
#include "tools/cli/words.h"
#include "tools/mxcc/pictures.h"
#include "tools/mxcc/precision.h"

namespace mxflow::tools {
namespace {

constexpr const char* kExamples = R"(  mxcc model.onnx                          writes model.dfp in the current folder
  mxcc detect.onnx track.onnx -o both.dfp  puts two models in one program
  mxcc model.onnx --input-shape '1,3,?,?'  pins some sizes of the only input
  mxcc model.onnx --outputs boxes,scores   leaves out what comes after those tensors
  mxcc model.onnx --target mxa --chips 2   fails unless it fits two chips
  mxcc model.onnx --precision int8 --calibration photos --mean 127 --std 128
  mxcc model.onnx --chips 1 --weight-bits auto --calibration photos
  mxcc model.onnx --mean 0.5 --std 0.5 --pixel-range 0..1   the DFP keeps these for mxrun
  mxcc model.onnx --emit-ir --passes ''    prints the graph as it was imported
  mxcc model.onnx --json                   prints a summary for scripts)";

struct Options {
  std::vector<std::string> models;
  std::string output;  // Empty if no DFP is to be written.
  CompileOptions compile;
  PrecisionFlags precision;
  std::string weight_bits_file;
  bool emit_ir = false;
  bool verbose = false;
  bool json = false;
};

struct Outcome {
  std::vector<Json> stages;
  ProgramReport report;
  uint64_t size = 0;
  double milliseconds = 0;
};

// "models/net.onnx" gives "net.dfp".
std::string default_output(const std::string& model) {
  const std::string name = model.substr(model.rfind('/') + 1);
  const size_t dot = name.rfind('.');
  return (dot == 0 ? name : name.substr(0, dot)) + ".dfp";
}

void add_names(std::vector<std::string>& names, const std::string& text) {
  if (text.starts_with('-')) {
    throw UsageError(fmt::format("a value is missing before {}; write \\- if a name starts so", quote(text)));
  }
  for (std::string& name : parse_names(text)) {
    if (std::find(names.begin(), names.end(), name) != names.end()) throw UsageError(quote(name) + " is given twice");
    names.push_back(std::move(name));
  }
}

std::vector<std::string> parse_passes(const std::string& text) {
  const std::vector<std::string> known = pass_names();
  std::vector<std::string> passes = split(text);
  for (const std::string& pass : passes) {
    if (std::find(known.begin(), known.end(), pass) == known.end()) {
      throw UsageError(fmt::format("there is no pass named {}; the passes are {}", quote(pass), join(known)));
    }
  }
  return passes;
}

Target target_named(const std::string& name) {
  if (name == "all") return Target::kAll;
  if (name == "cpu") return Target::kCpu;
  if (name == "mxa") return Target::kMxa;
  throw UsageError(quote(name) + " is not all, cpu or mxa");
}

void declare_accelerator(CommandLine& line, Options& options) {
  line.option(
      "--target", "WHAT",
      "What the DFP carries: all (the default), cpu or mxa\nWith all, a model that cannot be mapped still compiles",
      [&](const std::string& value) { options.compile.target = target_named(value); });
  line.option("--chips", "N", fmt::format("Accelerator chips: {} (default: the fewest that fit)", chip_choices()),
              [&](const std::string& value) { options.compile.chips = parse_chips(value); });
  line.option("--weight-bits", "BITS",
              "On the accelerator: 4, 8 (the default) or 16, or a JSON file with each layer's\nauto gives each layer "
              "the bits that lose least on --calibration, within the chips",
              [&](const std::string& value) {
                options.compile.weight_bits.is_automatic = value == "auto";
                if (value == "auto") return;
                const std::optional<int64_t> bits = parse_integer(value);
                if (value.empty() || (bits && !mxa::is_weight_width(*bits))) {
                  throw UsageError(quote(value) + " is not 4, 8, 16, auto or a file");
                }
                options.compile.weight_bits.others = static_cast<int>(bits.value_or(WeightBits().others));
                options.weight_bits_file = bits ? "" : value;
              });
}

std::optional<Options> parse_options(int argc, const char* const* argv) {
  Options options;
  std::vector<NamedShape> shapes;
  CommandLine line("mxcc", "Compiles ONNX models into a Dataflow Program (DFP), which mxrun runs.", kExamples);
  line.operands("MODEL", "ONNX models, or the IR's text in .mxir files", options.models);
  line.text("-o,--output", "FILE", "The DFP to write (default: the first model's name with .dfp)", options.output);
  line.list("--input-shape", "NAME=SHAPE",
            "Pin or replace an input's shape, as 1,3,224,224 or 1x3x224x224\n? leaves a size open; a single input "
            "needs no NAME=",
            [&](const std::string& value) { add_named_shape(shapes, value); });
  line.list("--inputs", "A,B", "Make these tensors inputs, in place of the nodes that compute them",
            [&](const std::string& value) { add_names(options.compile.inputs, value); });
  line.list("--outputs", "C,D", "Make these tensors the outputs; in both lists, \\, is a comma in a name",
            [&](const std::string& value) { add_names(options.compile.outputs, value); });
  line.flag("--dense", "Rewrite unpadded convolution and pooling to predict at every position", options.compile.dense);
  declare_precision(line, options.precision);
  declare_accelerator(line, options);
  declare_limits(line, "compiling", options.compile.limits);
  line.flag("--emit-ir", "Print the IR, and write a DFP only if -o is given", options.emit_ir);
  line.option("--passes", "A,B",
              "Run only these passes, in order; '' runs none. They are:\n" + join(pass_names(), "\n"),
              [&](const std::string& value) { options.compile.passes = parse_passes(value); });
  line.flag("-v,--verbose", "Report each stage and its time", options.verbose);
  line.flag("--json", "Print the summary as one JSON object", options.json);
  if (!line.parse(argc, argv)) return std::nullopt;
  if (options.output.empty() && options.models.size() > 1 && options.models.back().ends_with(".dfp")) {
    throw UsageError(fmt::format("put -o before {} to write it", quote(options.models.back())));
  }
  if (options.output.empty() && !options.emit_ir) options.output = default_output(options.models.front());
  const bool asks_for_mapping = options.compile.chips != 0 || options.compile.weight_bits.is_automatic ||
                                !options.weight_bits_file.empty() ||
                                options.compile.weight_bits.others != WeightBits().others;
  if (asks_for_mapping && options.compile.target == Target::kCpu) {
    throw UsageError("--chips and --weight-bits are for the accelerator, which --target cpu leaves out");
  }
  apply_precision(options.precision, options.compile);
  if (options.output.empty() && !options.json) options.compile.target = Target::kCpu;  // Nothing would show a mapping.
  for (NamedShape& shape : shapes) {
    options.compile.input_shapes.push_back({std::move(shape.name), std::move(shape.sizes)});
  }
  return options;
}

Json json_of_model(const ModelSummary& model, const ModelReport& report, Precision precision) {
  std::vector<Json::Member> members{{"name", model.info.name},
                                    {"inputs", json_of(model.info.inputs)},
                                    {"outputs", json_of(model.info.outputs)},
                                    {"spatial_axes", json_of(model.info.spatial_axes)},
                                    {"preprocessing", json_of(model.info.preprocessing)},
                                    {"source_nodes", model.source_nodes},
                                    {"kernels", model.kernels},
                                    {"weight_bytes", model.weight_bytes},
                                    {"precision", model.precision ? json_of_precision(model, precision) : Json()},
                                    {"chosen_bits", model.chosen_bits ? json_of_chosen_bits(model) : Json()},
                                    {"gflop", model.flops ? Json(*model.flops / 1e9) : Json()}};
  for (Json::Member& member : mapping_members(report)) members.push_back(std::move(member));
  return Json::object(members);
}

std::string json_summary(const Options& options, const Compilation& compilation, const Outcome& outcome) {
  std::vector<Json> models;
  models.reserve(compilation.models().size());
  for (const ModelSummary& model : compilation.models()) {
    models.push_back(json_of_model(model, outcome.report.models[models.size()], options.compile.precision));
  }
  const bool written = !options.output.empty();
  std::vector<Json::Member> members{{"models", Json::array(models)},
                                    {"chips", json_of(outcome.report.chips)},
                                    {"output", written ? Json(options.output) : Json()},
                                    {"size_bytes", written ? Json(outcome.size) : Json()},
                                    {"stages", Json::array(outcome.stages)},
                                    {"total_ms", outcome.milliseconds}};
  if (options.emit_ir) members.emplace_back("ir", compilation.ir());
  return Json::object(members).text() + '\n';
}

std::string describe(const ModelSummary& model, const ModelReport& report, Precision precision) {
  std::string text =
      fmt::format("{}: {} -> {}, {} of weights", bold(printable(model.info.name)), counted(model.source_nodes, "node"),
                  counted(model.kernels, "kernel"), format_bytes(model.weight_bytes));
  if (model.flops) {
    const bool large = *model.flops >= 1e8;
    text += fmt::format(", {:.2f} {}FLOP a frame", *model.flops / (large ? 1e9 : 1e6), large ? 'G' : 'M');
  }
  return text + '\n' + describe_ports(model.info) + (model.precision ? describe_precision(model, precision) : "") +
         (report.estimate ? describe_mapping(report) : "") +
         (model.chosen_bits ? describe_chosen_bits(model, report) : "");
}

void report(const Options& options, const Compilation& compilation, const Outcome& outcome) {
  const std::string written = fmt::format("wrote {} ({}) in {:.2f} s", printable(options.output),
                                          format_bytes(outcome.size), outcome.milliseconds / 1e3);
  if (options.json) {
    print(json_summary(options, compilation, outcome));
  } else if (options.emit_ir) {
    print(compilation.ir());
    if (!options.output.empty()) note(written);
  } else {
    for (size_t model = 0; model < compilation.models().size(); ++model) {
      print(describe(compilation.models()[model], outcome.report.models[model], options.compile.precision));
    }
    print(written + '\n');
  }
}

// The Python package has the DFP written to a temporary file, and needs to know what it must never overwrite with it.
uint64_t write(const Compilation& compilation, const std::string& path) {
  const char* list = std::getenv("MXFLOW_PRIVATE_SOURCES");
  if (list == nullptr) return compilation.write(path);
  dfp::OutputFile file(list);
  for (const std::string& source : compilation.sources()) file.write(source + '\0');
  file.commit(/*is_scratch=*/true);
  return compilation.write(path, {.is_scratch = true});
}

void run(const Options& options) {
  std::vector<std::string> sources = options.models;
  if (!options.weight_bits_file.empty()) sources.push_back(options.weight_bits_file);
  if (!options.output.empty()) check_output_file(options.output, dfp::kDfpHead, sources);
  if (::strcasecmp(std::filesystem::path(options.output).extension().c_str(), ".mxir") == 0) {
    throw UsageError("-o names the DFP, not the IR; save that with --emit-ir > " + printable(options.output));
  }
  const bool takes_stdout = is_standard_output(options.output);
  if (takes_stdout && (options.json || options.emit_ir)) {
    throw UsageError("the DFP and the text cannot share standard output");
  }
  Outcome outcome;
  CompileOptions settings = options.compile;
  if (!options.weight_bits_file.empty()) settings.weight_bits = read_weight_bits(options.weight_bits_file);
  add_samples_and_pictures(options.precision, settings);
  settings.on_stage = [&](const Stage& stage) {
    outcome.stages.push_back(Json::object({{"model", std::string(stage.model)},
                                           {"name", std::string(stage.name)},
                                           {"ms", stage.milliseconds},
                                           {"nodes", stage.nodes}}));
    if (!options.verbose) return;
    note(fmt::format("{}: {:<24} {:8.1f} ms {:6} nodes", printable(stage.model), stage.name, stage.milliseconds,
                     stage.nodes));
  };
  const auto start = std::chrono::steady_clock::now();
  const Compilation compilation = compile(options.models, settings);
  require_use_of(options.precision.picture, compilation.models());
  if (!options.output.empty()) outcome.size = write(compilation, options.output);
  outcome.milliseconds = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  outcome.report = compilation.report();
  for (const ModelReport& model : outcome.report.models) {
    if (model.estimate || settings.target == Target::kCpu) continue;
    note(fmt::format("{} is compiled for the CPU only: {}", quote(model.info.name), printable(model.refusal)));
  }
  for (size_t index = 0; index < compilation.models().size(); ++index) {
    const ModelSummary& model = compilation.models()[index];
    if (model.precision) note_precision(model, options.precision);
    if (model.chosen_bits) note_chosen_bits(model, outcome.report.models[index]);
  }
  if (!takes_stdout) report(options, compilation, outcome);
}

}  // namespace
}  // namespace mxflow::tools

int main(int argc, char** argv) {
  using namespace mxflow::tools;
  return run_tool("mxcc", [&] {
    if (const std::optional<Options> options = parse_options(argc, argv)) run(*options);
  });
}
