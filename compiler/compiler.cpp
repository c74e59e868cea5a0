// The compiler from end to end: import, passes, mapping and writing.
#include "mxflow/compiler.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "compiler/importer/importer.h"
#include "compiler/ir/field_of_view.h"
#include "compiler/ir/text.h"
#include "compiler/mapper/mapper.h"
#include "compiler/passes/keep_last_step.h"
#include "compiler/passes/make_dense.h"
#include "compiler/passes/passes.h"
#include "compiler/precision/precision.h"
#include "compiler/precision/weights.h"
#include "compiler/summary.h"
#include "compiler/task/attach.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"
#include "dfp-format/base/limits.h"
#include "dfp-format/base/overwriting.h"
#include "dfp-format/base/usual_arithmetic.h"
#include "dfp-format/dfp/writer.h"
#include "dfp-format/graph/verifier.h"
#include "runtime/api/report.h"
#include "runtime/devices/cpu/tuner.h"
#include "runtime/engine/plan/ports.h"

namespace mxflow {
namespace {

using Clock = std::chrono::steady_clock;

// Enough for shapes, pads and scalars, and too few for weights.
constexpr int64_t kMostPrintedElements = 32;

std::vector<importer::Imported> read_models(const ModelSource& source, const CompileOptions& options) {
  std::vector<importer::Imported> models;
  if (const auto* model = std::get_if<ModelBytes>(&source)) {
    const std::string_view text(reinterpret_cast<const char*>(model->bytes.data()), model->bytes.size());
    models.push_back(importer::import_bytes(text, model->name, options));
    return models;
  }
  const auto& path = std::get<std::string>(source);
  if (!llvm::StringRef(path).take_back(5).equals_insensitive(".mxir")) {
    models.push_back(importer::import_file(path, options));
    return models;
  }
  if (!options.inputs.empty() || !options.outputs.empty() || !options.input_shapes.empty() ||
      !options.constants.empty()) {
    invalid("{}: only an ONNX model can be cut or given input shapes; edit the IR's text instead", quote(path));
  }
  const std::string text = dfp::InputFile(path).read_all();
  if (const std::string kind = dfp::identify_file(std::string_view(text).substr(0, dfp::kFileHeadSize));
      !kind.empty() && kind != dfp::kTextFile) {
    invalid("{}: not the IR's text: the file is {}", quote(path), kind);
  }
  for (auto& graph : with_context([&] { return quote(path); }, [&] { return ir::parse(text); })) {
    const size_t nodes = graph->node_count();
    models.push_back({std::move(graph), nodes});
  }
  return models;
}

// A task gives its network one shape, so a model with open sizes is read again with those.
void pin_input(std::vector<importer::Imported>& models, const ModelSource& source, CompileOptions options) {
  for (const importer::Imported& model : models) {
    const dfp::Ints shape = task::input_of(*model.graph).shape();
    if (model.graph->body().arguments()[0]->type().is_static()) continue;
    options.input_shapes = {{model.graph->input_names[0], {shape.begin(), shape.end()}}};
    models.clear();
    models = read_models(source, options);
    return;
  }
}

std::vector<const passes::Pass*> choose_passes(const CompileOptions& options) {
  std::vector<const passes::Pass*> pipeline;
  if (options.passes) {
    for (const std::string& name : *options.passes) pipeline.push_back(&passes::find_pass(name));
  } else {
    for (const std::string_view name : passes::default_pipeline()) pipeline.push_back(&passes::find_pass(name));
  }
  return pipeline;
}

bool is_first_input_pinned(const ir::Graph& graph, const CompileOptions& options) {
  return std::ranges::any_of(options.input_shapes, [&](const InputShape& shape) {
    return shape.name.empty() || (!graph.input_names.empty() && shape.name == graph.input_names[0]);
  });
}

// Reports stages, each timed from the end of the one before.
class StageTimer {
 public:
  explicit StageTimer(const CompileOptions& options) : options_(options) {}

  void finish(std::string_view stage, const ir::Graph& graph) { finish(stage, graph.name, graph.node_count()); }

  void finish(std::string_view stage, std::string_view model, size_t nodes) {
    const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start_;
    dfp::LimitScope::check_time();
    if (options_.on_stage) options_.on_stage({model, stage, elapsed.count(), nodes});
    start_ = Clock::now();
  }

 private:
  const CompileOptions& options_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

struct Compilation::State {
  explicit State(const CompileOptions& options) : pipeline(choose_passes(options)) {
    mapper::check_options(options);
    precision::check_options(options);
    if (options.task) task::check(*options.task);
    if (options.task && options.dense) invalid("a dense model cannot have a task");
    if (options.tune && options.target == Target::kMxa)
      invalid("tuning is for the CPU, which the target mxa leaves out");
  }

  void add(const ModelSource& source, const CompileOptions& options, StageTimer& timer) {
    const auto* path = std::get_if<std::string>(&source);
    if (path != nullptr) sources.push_back(*path);
    const std::string& name = path != nullptr ? *path : std::get<ModelBytes>(source).name;
    std::vector<importer::Imported> models = read_models(source, options);
    if (options.task) with_context([&] { return quote(name); }, [&] { pin_input(models, source, options); });
    for (importer::Imported& imported : models) add(std::move(imported), name, options, timer);
  }

  // `source` names it in errors.
  void add(importer::Imported imported, const std::string& source, const CompileOptions& options, StageTimer& timer) {
    sources.insert(sources.end(), imported.data_files.begin(), imported.data_files.end());
    ir::Graph& graph = *imported.graph;
    std::vector<SpatialAxis> spatial_axes;
    with_context([&] { return quote(source); },
                 [&] {
                   ir::verify(graph);
                   timer.finish("import", graph);
                   if (options.dense) {
                     passes::make_dense(graph, is_first_input_pinned(graph, options));
                     timer.finish("dense", graph);
                   }
                   if (options.task) recipes.push_back(task::settle(*options.task, graph));
                   spatial_axes = ir::spatial_axes(graph);
                   optimize(graph, options, timer);
                   // The copy knows no more than a reader will.
                   ir::Graph& model = program.models.emplace_back(graph);
                   if (options.task) {
                     model.preprocessing = recipes.back().task.pictures;
                   } else if (options.preprocessing) {
                     model.preprocessing = options.preprocessing(runtime::describe_ports(model));
                   }
                   ir::verify(model);
                 });
    program.models.back().spatial_axes = std::move(spatial_axes);
    summaries.emplace_back(summarize(program.models.back())).source_nodes = imported.source_nodes;
  }

  void optimize(ir::Graph& graph, const CompileOptions& options, StageTimer& timer) const {
    const auto run = [&](const passes::Pass* pass) {
      passes::run_pass(*pass, graph);
      timer.finish(pass->name, graph);
    };
    // The cut moves furthest in a simplified graph, and does not look into fused groups.
    const auto fusion = std::ranges::find(pipeline, &passes::find_pass("fuse_epilogues"));
    std::for_each(pipeline.begin(), fusion, run);
    if (!options.last_step.empty()) {
      ir::run_pass([&](ir::Graph& whole) { passes::keep_last_step(whole, options.last_step); }, graph);
      timer.finish("last_step", graph);
    }
    std::for_each(fusion, pipeline.end(), run);
  }

  void add_mapping(const CompileOptions& options, StageTimer& timer) {
    mapper::Mapped mapped = mapper::map_models(program.models, options, [&](size_t model) {
      return std::span<const Sample>(samples[model] = options.calibration.samples(summaries[model].info));
    });
    for (auto& [model, report] : mapped.chosen_bits) summaries[model].chosen_bits = std::move(report);
    const dfp::Mapping& mapping = program.mapping.emplace(std::move(mapped.mapping));
    dfp::verify(program);
    size_t layers = 0;
    for (const dfp::Partition& partition : mapping.partitions) layers += partition.placements.size();
    timer.finish("map", program.models.size() == 1 ? program.models[0].name : "all", layers);
    if (options.target != Target::kMxa) return;
    for (size_t model = 0; model < program.models.size(); ++model) {
      if (program.is_mapped(model)) continue;
      unsupported("cannot map {} onto the accelerator: {}", quote(program.models[model].name),
                  mapping.hosts[model].reasons[0]);
    }
    left_out = std::exchange(program.models, {});
  }

  void lower_precision(size_t index, const CompileOptions& options, StageTimer& timer) {
    ir::Graph& model = program.models[index];
    CalibrationOptions calibration = options.calibration;
    if (samples.contains(index)) calibration.samples = [&](const ModelInfo&) { return std::move(samples[index]); };
    precision::Lowered lowered =
        with_context([&] { return quote(model.name); }, [&] { return precision::lower(model, options, calibration); });
    ir::verify(model = lowered.graph);
    timer.finish("precision", model);
    ModelSummary before = std::exchange(summaries[index], summarize(model));
    summaries[index].source_nodes = before.source_nodes;
    summaries[index].chosen_bits = std::move(before.chosen_bits);
    summaries[index].precision = std::move(lowered.report);
  }

  void tune(size_t index, StageTimer& timer) {
    ir::Graph& model = program.models[index];
    runtime::cpu::Tuned tuned =
        with_context([&] { return fmt::format("tuning {} on made-up inputs", quote(model.name)); },
                     [&] { return runtime::cpu::tune(model); });
    summaries[index].tuning = TuningReport{tuned.tuning.methods.size(), tuned.speed_up};
    model.tuning = std::move(tuned.tuning);
    timer.finish("tune", model);
  }

  void attach_task(size_t index, StageTimer& timer) {
    ir::Graph& model = (program.models.empty() ? left_out : program.models)[index];
    task::attach(recipes[index], model);
    if (program.mapping) task::attach(recipes[index], program.mapping->hosts[index]);
    ModelSummary& summary = summaries[index];
    summary.task = {recipes[index].task, std::exchange(summary.info, runtime::describe_ports(model)),
                    recipes[index].needs_softmax};
    timer.finish("task", model);
  }

  void finish(const CompileOptions& options, StageTimer& timer) {
    if (program.models.empty()) invalid("there is no model to compile");
    if (options.target != Target::kCpu) add_mapping(options, timer);
    if (options.narrow_arithmetic && options.precision == Precision::kFp32) {
      for (ir::Graph& model : program.models) ir::run_pass(precision::allow_narrow_arithmetic, model);
    }
    if (options.precision != Precision::kFp32) {
      for (size_t index = 0; index < program.models.size(); ++index) lower_precision(index, options, timer);
    }
    samples.clear();
    for (size_t index = 0; options.tune && index < program.models.size(); ++index) tune(index, timer);
    for (size_t index = 0; index < recipes.size(); ++index) attach_task(index, timer);
    if (!recipes.empty()) dfp::verify(program);
  }

  std::vector<const passes::Pass*> pipeline;
  dfp::Program program;
  std::vector<ir::Graph> left_out;  // The models, if the program is for the accelerator alone.
  std::vector<ModelSummary> summaries;
  std::vector<task::Recipe> recipes;              // None, or one for each model.
  std::vector<std::string> sources;               // Every file that was read.
  std::map<size_t, std::vector<Sample>> samples;  // By model: those that the mapper asked for, until the end.
};

Compilation::Compilation(std::unique_ptr<State> state) : state_(std::move(state)) {}
Compilation::~Compilation() = default;
Compilation::Compilation(Compilation&&) noexcept = default;
Compilation& Compilation::operator=(Compilation&&) noexcept = default;

const std::vector<ModelSummary>& Compilation::models() const& { return state_->summaries; }

ProgramReport Compilation::report() const { return runtime::make_report(state_->program); }

std::string Compilation::ir() const {
  std::string text;
  for (const ir::Graph& graph : state_->program.models.empty() ? state_->left_out : state_->program.models) {
    text += ir::print(graph, {.most_elements = kMostPrintedElements});
  }
  return text;
}

std::vector<std::string> Compilation::sources() const { return state_->sources; }

uint64_t Compilation::write(const std::string& path) const {
  dfp::check_may_overwrite(path, dfp::kDfpHead, state_->sources);
  return dfp::reporting_memory([&] { return dfp::write_file(state_->program, path); });
}

std::vector<std::byte> Compilation::bytes() const {
  return dfp::reporting_memory([&] { return dfp::write_bytes(state_->program); });
}

void Compilation::write_into(const std::function<std::span<std::byte>(size_t)>& allocate) const {
  dfp::reporting_memory([&] { dfp::write_into(state_->program, allocate); });
}

void Compilation::write_to(const std::function<void(std::span<const std::byte>)>& sink) const {
  dfp::reporting_memory([&] { dfp::write_to(state_->program, sink); });
}

Compilation compile_sources(const std::vector<ModelSource>& models, const CompileOptions& options) {
  const dfp::UsualArithmetic arithmetic;
  dfp::Allowance allowance = dfp::Allowance::of(options.limits);
  allowance.stop = options.stop;
  return dfp::within(allowance, [&] {
    auto state = std::make_unique<Compilation::State>(options);
    StageTimer timer(options);
    for (const ModelSource& model : models) state->add(model, options, timer);
    state->finish(options, timer);
    return Compilation(std::move(state));
  });
}

Compilation compile(const std::vector<std::string>& paths, const CompileOptions& options) {
  return compile_sources({paths.begin(), paths.end()}, options);
}

Compilation compile_bytes(const std::vector<ModelBytes>& models, const CompileOptions& options) {
  return compile_sources({models.begin(), models.end()}, options);
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const passes::Pass& pass : passes::all_passes()) names.emplace_back(pass.name);
  return names;
}

}  // namespace mxflow
