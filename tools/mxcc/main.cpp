// mxcc: compiles ONNX models into a Dataflow Program.

#include <chrono>
#include <filesystem>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/letters.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/paths.h"
#include "tools/cli/report_json.h"
#include "tools/mxcc/job.h"

namespace mxflow::tools {
namespace {

struct Outcome {
  std::vector<Json> stages;
  ProgramReport report;
  uint64_t size = 0;
  double milliseconds = 0;
};

Json json_of_tuning(const TuningReport& tuning) {
  return Json::object({{"choices", tuning.choices}, {"speed_up", tuning.speed_up}});
}

Json json_of_model(const ModelSummary& model, const ModelReport& report, Precision precision) {
  std::vector<Json::Member> members{{"name", model.info.name},
                                    {"inputs", json_of(model.info.inputs)},
                                    {"outputs", json_of(model.info.outputs)},
                                    {"spatial_axes", json_of(model.info.spatial_axes)},
                                    {"preprocessing", json_of(model.info.preprocessing)},
                                    {"task", model.task ? json_of_task(*model.task) : Json()},
                                    {"source_nodes", model.source_nodes},
                                    {"kernels", model.kernels},
                                    {"weight_bytes", model.weight_bytes},
                                    {"precision", model.precision ? json_of_precision(model, precision) : Json()},
                                    {"chosen_bits", model.chosen_bits ? json_of_chosen_bits(model) : Json()},
                                    {"tuning", model.tuning ? json_of_tuning(*model.tuning) : Json()},
                                    {"gflop", model.flops ? Json(*model.flops / 1e9) : Json()}};
  for (Json::Member& member : mapping_members(report)) members.push_back(std::move(member));
  return Json::object(members);
}

std::string json_summary(const CompilerFlags& options, const Compilation& compilation, const Outcome& outcome) {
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

void report(const CompilerFlags& options, const Compilation& compilation, const Outcome& outcome) {
  const std::string written = fmt::format("wrote {} ({}) in {:.2f} s", printable(options.output),
                                          format_bytes(outcome.size), outcome.milliseconds / 1e3);
  if (options.json) {
    print(json_summary(options, compilation, outcome));
  } else if (options.emit_ir) {
    print(compilation.ir());
    if (!options.output.empty()) note(written);
  } else {
    print(describe_outcome(options, compilation, outcome.report) + written + '\n');
  }
}

void run(CompilerFlags options) {
  std::vector<std::string> sources = options.models;
  if (!options.weight_bits_file.empty()) sources.push_back(options.weight_bits_file);
  if (!options.output.empty()) check_output_file(options.output, dfp::kDfpHead, sources);
  if (dfp::same_letters(std::filesystem::path(options.output).extension().string(), ".mxir")) {
    throw UsageError("-o names the DFP, not the IR; save that with --emit-ir > " + printable(options.output));
  }
  const bool takes_stdout = is_standard_output(options.output);
  if (takes_stdout && (options.json || options.emit_ir)) {
    throw UsageError("the DFP and the text cannot share standard output");
  }
  Outcome outcome;
  options.compile.on_stage = [&](const Stage& stage) {
    outcome.stages.push_back(Json::object({{"model", std::string(stage.model)},
                                           {"name", std::string(stage.name)},
                                           {"ms", stage.milliseconds},
                                           {"nodes", stage.nodes}}));
  };
  const auto start = std::chrono::steady_clock::now();
  const Compilation compilation = compile_as_asked(options, {options.models.begin(), options.models.end()});
  if (!options.output.empty()) outcome.size = compilation.write(options.output);
  outcome.milliseconds = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  outcome.report = compilation.report();
  note_outcome(options, compilation, outcome.report);
  if (!takes_stdout) report(options, compilation, outcome);
}

}  // namespace
}  // namespace mxflow::tools

int main(int argc, char** argv) {
  using namespace mxflow::tools;
  return run_tool("mxcc", [&] {
    if (const std::optional<CompilerFlags> options = parse_compiler_flags(argc, argv)) run(*options);
  });
}
