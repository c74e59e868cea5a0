// mxcc's command line.
#include "tools/mxcc/options.h"

#include <algorithm>
#include <filesystem>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/base/fail.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/cli/limits.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/report_text.h"
#include "tools/cli/tensor_arguments.h"
#include "tools/cli/words.h"
#include "tools/mxcc/model_sections.h"

namespace mxflow::tools {
namespace {

constexpr const char* kExamples = R"(  mxcc model.onnx                          writes model.dfp in the current folder
  mxcc yolo.onnx --task detect             takes a picture, and gives boxes
  mxcc detect.onnx track.onnx -o both.dfp  puts two models in one program
  mxcc a.onnx b.onnx --for a --task detect --for b --outputs scores
  mxcc model.onnx --input-shape '1,3,?,?'  pins some sizes of the only input
  mxcc model.onnx --outputs boxes,scores   leaves out what comes after those tensors
  mxcc model.onnx --target mxa --chips 2   fails unless it fits two chips
  mxcc model.onnx --precision int8 --calibration photos --mean 127 --std 128
  mxcc model.onnx --chips 1 --weight-bits auto --calibration photos
  mxcc model.onnx --mean 0.5 --std 0.5 --pixel-range 0..1   the DFP keeps these for mxrun
  mxcc model.onnx --emit-ir --passes ''    prints the graph as it was imported
  mxcc model.onnx --json                   prints a summary for scripts)";

// "models/net.onnx" gives "net.dfp".
std::string default_output(const std::string& model) {
  const std::string name = std::filesystem::path(model).filename().string();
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

void declare_accelerator(CommandLine& line, CompilerFlags& options) {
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

// Those that --for can give to one model.
void declare_model(CommandLine& line, CompilerFlags& options, std::vector<NamedShape>& shapes) {
  line.list("--input-shape", "NAME=SHAPE",
            "Pin or replace an input's shape, as 1,3,224,224 or 1x3x224x224\n? leaves a size open; a single input "
            "needs no NAME=",
            [&](const std::string& value) { add_named_shape(shapes, value); });
  line.list("--inputs", "A,B", "Make these tensors inputs, in place of the nodes that compute them",
            [&](const std::string& value) { add_names(options.compile.inputs, value); });
  line.list("--outputs", "C,D", "Make these tensors the outputs; in both lists, \\, is a comma in a name",
            [&](const std::string& value) { add_names(options.compile.outputs, value); });
  line.list("--last-step", "C,D", "Compute only the last step of these outputs, such as a prompt's logits",
            [&](const std::string& value) { add_names(options.compile.last_step, value); });
  line.flag("--dense", "Rewrite unpadded convolution and pooling to predict at every position", options.compile.dense);
  declare_task(line, options.task);
  declare_pictures(line, options.precision.picture);
}

std::optional<CompilerFlags> parse_words(const Words& words) {
  CompilerFlags options;
  std::vector<NamedShape> shapes;
  CommandLine line("mxcc", "Compiles ONNX models into a Dataflow Program (DFP), which mxrun runs.", kExamples);
  line.operands("MODEL", "ONNX models, or the IR's text in .mxir files", options.models);
  line.text("-o,--output", "FILE", "The DFP to write (default: the first model's name with .dfp)", options.output);
  line.list("--for", "MODEL",
            "The flags for shapes, cuts, tasks and pictures that follow are for this model alone\nIt goes by its file, "
            "that file's name without the suffix, or its index from 0",
            [](const std::string& /*value*/) {});
  declare_model(line, options, shapes);
  line.flag("--tune", "Time the ways to compute each layer on this CPU, and store the fastest", options.compile.tune);
  declare_precision(line, options.precision);
  declare_accelerator(line, options);
  declare_limits(line, "compiling", options.compile.limits);
  line.flag("--emit-ir", "Print the IR, and write a DFP only if -o is given", options.emit_ir);
  line.option("--passes", "A,B",
              "Run only these passes, in order; '' runs none. They are:\n" + join(pass_names(), "\n"),
              [&](const std::string& value) { options.compile.passes = parse_passes(value); });
  line.flag("-v,--verbose", "Report each stage and its time", options.verbose);
  line.flag("--json", "Print the summary as one JSON object", options.json);
  if (!line.parse(static_cast<int>(words.size()), words.data())) return std::nullopt;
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

}  // namespace

std::optional<CompilerFlags> parse_compiler_flags(int argc, const char* const* argv) {
  CompilerFlags unused;
  std::vector<NamedShape> unused_shapes;
  CommandLine model_flags("mxcc", "", "");
  declare_model(model_flags, unused, unused_shapes);
  const ModelSections sections({argv, argv + argc}, model_flags);
  std::optional<CompilerFlags> options = parse_words(sections.general);
  if (!options) return options;
  for (const auto& [index, own] : sections.by_index(options->models)) {
    Words words = sections.general;
    words.insert(words.end(), own.begin(), own.end());
    try {
      options->for_models.emplace_back(*parse_words(words)).model = index;
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("for {}: {}", quote(options->models[index]), error.what()));
    }
  }
  return options;
}

}  // namespace mxflow::tools
