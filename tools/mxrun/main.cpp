// mxrun: runs a Dataflow Program and measures its speed.
#include "dfp-format/elements.h"
#include "dfp-format/file_kind.h"
#include "mxflow/runtime.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/cli/paths.h"
#include "tools/mxrun/options.h"
#include "tools/mxrun/output_folder.h"
#include "tools/mxrun/report.h"
#include "tools/mxrun/trace.h"

namespace mxflow::tools {
namespace {

size_t choose_model(const std::vector<ModelInfo>& models, const std::string& choice) {
  std::vector<std::string> entries;
  entries.reserve(models.size());
  for (const ModelInfo& model : models) entries.push_back(fmt::format("{} {}", entries.size(), quote(model.name)));
  if (choice.empty() && models.size() > 1) note(fmt::format("running model 0; --model picks from {}", join(entries)));
  const std::optional<int64_t> number = choice.empty() ? 0 : parse_integer(choice);
  if (number && *number >= 0 && *number < models.size()) return *number;
  for (size_t index = 0; index < models.size(); ++index) {
    if (models[index].name == choice) return index;
  }
  invalid("the program has no model {}; it holds {}", quote(choice), join(entries));
}

// Random inputs go without saying only where nothing but the speed is asked for.
void note_random_inputs(const RunOptions& options, const std::vector<Port>& ports,
                        const std::vector<std::string>& paths) {
  if (options.inputs.files.empty() && options.output_folder.empty() && options.expect_folder.empty()) return;
  std::vector<std::string> names;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (paths[index].empty()) names.push_back(quote(ports[index].name));
  }
  if (!names.empty()) note(fmt::format("using seeded random values for {}, as no --input names a file", join(names)));
}

// A session that is ready to run its inputs.
struct Loaded {
  Inputs inputs;
  std::vector<TensorView> views;
  Session session;
  double milliseconds;  // Without the time that the inputs took to read.
};

Loaded load(const RunOptions& options) {
  Clock::time_point start = Clock::now();
  const Program program = Program::load(options.program);
  const Clock::duration opening = Clock::now() - start;

  const size_t model = choose_model(program.models(), options.model);
  Inputs inputs = make_inputs(program.models()[model].inputs, options.inputs);
  for (const std::string& message : inputs.notes) note(message);
  note_random_inputs(options, program.models()[model].inputs, inputs.paths);
  std::vector<TensorView> views;
  views.reserve(inputs.tensors.size());
  for (const Tensor& tensor : inputs.tensors) views.push_back(tensor.view());

  start = Clock::now();
  Session session(program, {.device = options.device,
                            .model = model,
                            .threads = static_cast<int>(options.threads),
                            .streams = static_cast<int>(options.streams)});
  for (int index = 0; index < session.streams(); ++index) session.stream(index).prepare(views);
  const double time = milliseconds(opening + (Clock::now() - start));
  return {std::move(inputs), std::move(views), std::move(session), time};
}

void check_destinations(const RunOptions& options, std::vector<std::string> sources) {
  sources.push_back(options.program);
  if (!options.output_folder.empty()) prepare_output_folder(options.output_folder, sources);
  if (options.trace.empty()) return;
  check_output_file(options.trace, sources);
  if (dfp::is_dfp(head_of(options.trace))) invalid("writing {} would overwrite a DFP", quote(options.trace));
}

// Times the frames, and tells the profiler and the trace, where present, about them.
Measurement measure(const RunOptions& options, Loaded& loaded, std::optional<Profiler>& profiler,
                    std::optional<Trace>& trace) {
  Benchmark benchmark(loaded.session, loaded.views);
  benchmark.warm_up(options.warmup);
  for (int stream = 0; (profiler || trace) && stream < loaded.session.streams(); ++stream) {
    loaded.session.stream(stream).observe([&profiler, &trace, stream](const LayerRun& run) {
      if (profiler) profiler->add(stream, run);
      if (trace) trace->add(stream, run);
    });
  }
  if (!trace) return benchmark.measure(options.frames);
  return benchmark.measure(options.frames, [&](const FrameRun& run) { trace->add(run); });
}

void widen_bfloat16(const std::vector<Port>& ports, std::vector<Tensor>& outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    Tensor& output = outputs[index];
    if (output.type() != ElementType::kBfloat16) continue;
    note(fmt::format("output {} is bfloat16, which .npy lacks, so its file holds float32", quote(ports[index].name)));
    output = dfp::tensor_from_doubles(ElementType::kFloat32, output.shape(), dfp::to_doubles(output.view()));
  }
}

void save_trace(const RunOptions& options, const Trace& trace, const std::string& title) {
  trace.write(options.trace, title);
  if (trace.frames_kept() == options.frames) return;
  note(fmt::format("a trace holds at most {} events, so it has {} of the {} frames", kMostTraceEvents,
                   trace.frames_kept(), options.frames));
}

void fail_on_mismatch(const std::vector<Verdict>& verdicts, const std::string& folder) {
  std::vector<std::string> problems;
  for (const Verdict& verdict : verdicts) {
    if (!verdict.problem.empty()) problems.push_back(verdict.file + ": " + verdict.problem);
  }
  if (!problems.empty()) invalid("the outputs differ from those in {}: {}", quote(folder), join(problems, "; "));
}

void run(const RunOptions& options) {
  const bool expects = !options.expect_folder.empty();
  const bool saves = !options.output_folder.empty();
  Loaded loaded = load(options);
  const Session& session = loaded.session;
  const std::map<size_t, Tensor> expected =
      expects ? read_output_folder(options.expect_folder) : std::map<size_t, Tensor>();
  check_destinations(options, loaded.inputs.paths);
  if (options.device == "auto" && session.device() == "cpu") {
    note(fmt::format("no accelerator is in use, so the CPU simulator runs the program ({}, {})",
                     session.device_detail(), counted(session.threads(), "thread")));
  }

  std::optional<Profiler> profiler;
  std::optional<Trace> trace;
  if (options.profile) profiler.emplace(session.streams());
  if (!options.trace.empty()) trace.emplace(session.streams());
  Measurement measurement = measure(options, loaded, profiler, trace);

  Report report{session, measurement, loaded.milliseconds, peak_memory_mb()};
  if (profiler) report.profile = profiler->profile(options.frames);
  if (saves || expects) widen_bfloat16(session.model().outputs, measurement.outputs);
  if (expects) report.verdicts = compare(session.model().outputs, measurement.outputs, expected, options.tolerance);
  if (saves) write_output_folder(options.output_folder, measurement.outputs);
  if (trace) save_trace(options, *trace, session.model().name);
  print(options.json ? json_of(report) : text_of(report));
  if (expects) fail_on_mismatch(*report.verdicts, options.expect_folder);
}

}  // namespace
}  // namespace mxflow::tools

int main(int argc, char** argv) {
  using namespace mxflow::tools;
  return run_tool("mxrun", [&] {
    if (const std::optional<RunOptions> options = parse_run_options(argc, argv)) run(*options);
  });
}
