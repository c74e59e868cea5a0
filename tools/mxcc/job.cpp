// Compiling as mxcc's flags ask, and saying what came of it.
#include "tools/mxcc/job.h"

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/report_text.h"
#include "tools/cli/tensor_arguments.h"
#include "tools/cli/weight_bits_file.h"
#include "tools/mxcc/pictures.h"

namespace mxflow::tools {
namespace {

std::string describe_tuning(const TuningReport& tuning) {
  if (tuning.choices == 0) return "  tuning  nothing beat the cost model's choices\n";
  return fmt::format("  tuning  {} changed, for {:.2f} times the speed\n", counted(tuning.choices, "choice"),
                     tuning.speed_up);
}

std::string describe_model(const ModelSummary& model, const ModelReport& report, Precision precision) {
  std::string text =
      fmt::format("{}: {} -> {}, {} of weights", bold(printable(model.info.name)), counted(model.source_nodes, "node"),
                  counted(model.kernels, "kernel"), format_bytes(model.weight_bytes));
  if (model.flops) {
    const bool large = *model.flops >= 1e8;
    text += fmt::format(", {:.2f} {}FLOP a frame", *model.flops / (large ? 1e9 : 1e6), large ? 'G' : 'M');
  }
  return text + '\n' + describe_ports(model.info) + (model.task ? describe_task(*model.task) : "") +
         (model.precision ? describe_precision(model, precision) : "") +
         (report.estimate ? describe_mapping(report) : "") +
         (model.chosen_bits ? describe_chosen_bits(model, report) : "") +
         (model.tuning ? describe_tuning(*model.tuning) : "");
}

}  // namespace

Compilation compile_as_asked(const CompilerFlags& flags, const std::vector<ModelSource>& models) {
  CompileOptions settings = flags.compile;
  if (!flags.weight_bits_file.empty()) settings.weight_bits = read_weight_bits(flags.weight_bits_file);
  add_samples_and_pictures(flags.precision, settings);
  settings.task = task_of(flags.task, flags.precision.picture);
  settings.on_stage = [&](const Stage& stage) {
    if (flags.compile.on_stage) flags.compile.on_stage(stage);
    if (!flags.verbose) return;
    note(fmt::format("{}: {:<24} {:8.1f} ms {:6} nodes", printable(stage.model), stage.name, stage.milliseconds,
                     stage.nodes));
  };
  Compilation compilation = compile_sources(models, settings);
  require_use_of(flags.precision.picture, compilation.models());
  return compilation;
}

void note_outcome(const CompilerFlags& flags, const Compilation& compilation, const ProgramReport& report) {
  for (const ModelReport& model : report.models) {
    if (model.estimate || flags.compile.target == Target::kCpu) continue;
    note(fmt::format("{} is compiled for the CPU only: {}", quote(model.info.name), printable(model.refusal)));
  }
  for (size_t index = 0; index < compilation.models().size(); ++index) {
    const ModelSummary& model = compilation.models()[index];
    if (model.precision) note_precision(model, flags.precision);
    if (model.chosen_bits) note_chosen_bits(model, report.models[index]);
  }
}

std::string describe_outcome(const CompilerFlags& flags, const Compilation& compilation, const ProgramReport& report) {
  std::string text;
  for (size_t model = 0; model < compilation.models().size(); ++model) {
    text += describe_model(compilation.models()[model], report.models[model], flags.compile.precision);
  }
  return text;
}

}  // namespace mxflow::tools
