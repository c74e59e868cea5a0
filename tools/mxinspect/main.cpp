// mxinspect: shows what a Dataflow Program holds, how it lies on the accelerator, and what accuracy that costs.
#include <filesystem>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"
#include "tools/cli/console.h"
#include "tools/cli/paths.h"
#include "tools/cli/progress.h"
#include "tools/cli/report_text.h"
#include "tools/cli/weight_bits_file.h"
#include "tools/inputs/flags.h"
#include "tools/mxinspect/findings.h"

namespace mxflow::tools {
namespace {

constexpr const char* kExamples = R"(  mxinspect model.dfp
  mxinspect model.dfp --layers
  mxinspect model.dfp --html model.html
  mxinspect model.dfp --accuracy --input photos --mean 127 --std 128
  mxcc model.onnx --weight-bits model.weight-bits.json     uses what that wrote)";

struct Options {
  std::string program;
  std::string html;
  bool layers = false;
  bool json = false;
  bool accuracy = false;
  std::string model;
  InputOptions inputs;
  std::string weight_bits;
};

// The user may have edited an earlier one.
std::string free_weight_bits_name(const std::string& program) {
  const std::string stem = std::filesystem::path(program).stem().string();
  std::string name = stem + ".weight-bits.json";
  std::error_code ignored;
  for (int number = 2; std::filesystem::exists(name, ignored); ++number)
    name = fmt::format("{}.weight-bits.{}.json", stem, number);
  return name;
}

std::optional<Options> parse_options(int argc, const char* const* argv) {
  Options options;
  CommandLine line("mxinspect", "Shows what a Dataflow Program (DFP) holds, and how it would run on the accelerator.",
                   kExamples);
  line.operand("PROGRAM", "The DFP", options.program);
  line.flag("--layers", "List every layer, with its place, memory and time", options.layers);
  line.flag("--json", "Print everything as one JSON object", options.json);
  line.text("--html", "FILE", "Write one self-contained page with the graph and charts", options.html);
  line.flag("--accuracy", "Hold the accelerator's arithmetic against float32 on the inputs, layer by layer",
            options.accuracy);
  line.text("--model", "K", "Which model --accuracy is for: an index from 0, or a name (default 0)", options.model);
  line.text("--weight-bits", "FILE",
            "Where --accuracy writes the best bits (default: the DFP's name with .weight-bits.json)",
            options.weight_bits);
  declare_inputs(line, options.inputs);
  if (!line.parse(argc, argv)) return std::nullopt;
  if (options.accuracy && options.inputs.files.empty()) {
    throw UsageError("--accuracy needs --input: a picture, a .npy or .npz file, or a folder");
  }
  const InputOptions& inputs = options.inputs;
  if (!options.accuracy && !(inputs.files.empty() && inputs.shapes.empty() && inputs.picture == Preprocessing() &&
                             options.weight_bits.empty() && options.model.empty())) {
    throw UsageError("--model, --weight-bits and the flags for inputs need --accuracy");
  }
  if (options.accuracy && options.weight_bits.empty()) options.weight_bits = free_weight_bits_name(options.program);
  if (!options.html.empty() &&
      (options.html == options.weight_bits || dfp::same_file(options.html, options.weight_bits))) {
    throw UsageError("--html and --weight-bits name one file");
  }
  return options;
}

void check_destinations(const Options& options, std::vector<std::string> sources) {
  sources.push_back(options.program);
  for (const std::string& path : {options.html, options.weight_bits}) {
    if (path.empty()) continue;
    if (options.json && is_standard_output(path)) throw UsageError("a file and --json cannot share standard output");
    check_output_file(path, dfp::kTextHead, sources);
  }
}

Accuracy measure_accuracy(const Options& options, const Program& program) {
  const size_t model = choose_model(program.models(), options.model);
  Inputs inputs(program.models()[model], options.inputs);
  check_destinations(options, inputs.paths());
  std::vector<FrameInputs> frames;
  std::vector<std::vector<TensorView>> samples;
  for (size_t file = 0; file < std::max<size_t>(inputs.file_names().size(), 1); ++file) {
    samples.push_back(views_of(frames.emplace_back(inputs.frame(file))));
  }
  for (const std::string& message : inputs.notes()) note(message);
  note_random_values(inputs);
  std::optional<ProgressBar> progress;
  const auto on_progress = [&](size_t /*done*/, size_t all) {
    progress ? progress->advance() : void(progress.emplace("trying each layer", all));
  };
  Accuracy accuracy{model, samples.size(), analyze_accuracy(program, model, samples, on_progress), options.weight_bits};
  write_weight_bits(options.weight_bits, accuracy.report.suggestion);
  return accuracy;
}

void run(const Options& options) {
  const Program program = Program::load(options.program);
  Findings findings{std::filesystem::path(options.program).filename().string(), report_on(program)};
  check_destinations(options, {});
  if (options.accuracy) findings.accuracy = measure_accuracy(options, program);
  if (!options.html.empty()) {
    dfp::OutputFile file(options.html);
    file.write(html_of(findings));
    file.commit();
    note("wrote " + printable(options.html));
  }
  if (is_standard_output(options.html) || is_standard_output(options.weight_bits)) return;
  print(options.json ? json_text_of(findings) : text_of(findings, options.layers));
}

}  // namespace
}  // namespace mxflow::tools

int main(int argc, char** argv) {
  using namespace mxflow::tools;
  return run_tool("mxinspect", [&] {
    if (const std::optional<Options> options = parse_options(argc, argv)) run(*options);
  });
}
