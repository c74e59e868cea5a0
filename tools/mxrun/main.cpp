// mxrun: runs a Dataflow Program and measures its speed.
#include <algorithm>
#include <deque>
#include <numeric>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file_kind.h"
#include "dfp-format/base/limits.h"
#include "dfp-format/platform/machine.h"
#include "mxflow/estimates.h"
#include "runtime/api/contents.h"
#include "tools/cli/console.h"
#include "tools/cli/paths.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/report_text.h"
#include "tools/cli/words.h"
#include "tools/mxrun/options.h"
#include "tools/mxrun/report.h"
#include "tools/mxrun/trace.h"

namespace mxflow::tools {
namespace {

constexpr int64_t kDefaultFrames = 100;

// The flags that are for one model's ports or layers.
bool is_for_one_model(const RunOptions& options) {
  const InputOptions& inputs = options.inputs;
  return !inputs.files.empty() || !inputs.shapes.empty() || inputs.picture != Preprocessing() ||
         !options.feedback.empty() || options.outputs.wanted() || options.profile || !options.trace.empty();
}

std::vector<size_t> choose_models(const Program& program, const RunOptions& options) {
  std::vector<size_t> all(runtime::Contents::of(program).model_count());
  std::iota(all.begin(), all.end(), 0);
  if (options.model.empty() && !is_for_one_model(options)) {
    if (all.size() > 1) note(fmt::format("running all {} models at once; --model picks one", all.size()));
    return all;
  }
  if (!program.is_vendor_dfp()) return {choose_model(program.models(), options.model)};
  const std::optional<int64_t> number = options.model.empty() ? 0 : parse_integer(options.model);
  if (number.value_or(-1) < 0) invalid("the models of a vendor's DFP go by number, not by {}", quote(options.model));
  return {static_cast<size_t>(*number)};
}

void note_pinned_inputs(const ModelInfo& compiled, const ModelInfo& running) {
  for (size_t port = 0; port < compiled.inputs.size(); ++port) {
    const std::string type = describe_type(running.inputs[port]);
    if (type == describe_type(compiled.inputs[port])) continue;
    note(fmt::format("the accelerator takes a batch of 1, so {} is {}", quote(running.inputs[port].name), type));
  }
}

void note_device(const RunOptions& options, const Session& session) {
  if (!session.device_note().empty()) note(session.device_note());
  if (options.device != "auto") return;
  if (session.device() != "cpu") {
    return note(fmt::format("the accelerator runs the program ({})", session.device_detail()));
  }
  note(fmt::format("no accelerator is in use, so the CPU simulator runs the program ({}, {})", session.device_detail(),
                   counted(session.threads(), "thread")));
}

InputOptions for_task(InputOptions options, const ModelInfo& model) {
  if (has_task(model) && options.picture != Preprocessing()) {
    invalid("the program has a task, and prepares its pictures itself, so leave out {}", flags_of(options.picture));
  }
  if (!has_task(model) || !options.files.empty() || !options.shapes.empty()) return options;
  note("using a random picture of 1280x720, as no --input names a file");
  options.shapes.push_back({model.inputs[0].name, {720, 1280, 3}});
  return options;
}

// A session that is ready to run its inputs.
struct Loaded {
  Feedback feedback;
  Inputs inputs;
  Session session;
  double milliseconds;  // Without the time that the inputs took to read.
  std::optional<Estimate> estimate;
  std::optional<Answers> answers;  // If its inputs are pictures.
};

// `place` is an index into `models`, which will all run at once. The program took `reading` to load.
Loaded load(const RunOptions& options, const Program& program, Clock::duration reading,
            const std::vector<size_t>& models, size_t place) {
  Clock::time_point start = Clock::now() - reading;
  const size_t model = models[place];
  Session session(program, {.device = options.device,
                            .model = model,
                            .threads = static_cast<int>(options.threads),
                            .streams = static_cast<int>(options.streams),
                            .winograd = !options.no_winograd,
                            .device_timeout_ms = static_cast<int>(options.device_timeout_ms),
                            .chips = options.chips,
                            .half = options.half,
                            .limits = options.limits,
                            .tf32 = options.tf32});
  const Clock::duration opening = Clock::now() - start;

  std::optional<Estimate> estimate;
  if (!program.is_vendor_dfp()) {
    const int modules = 1 + static_cast<int>(std::ranges::count(session.device(), ','));
    estimate = estimate_together(report_on(program), models, modules)[place];
    note_pinned_inputs(program.models()[model], session.model());
  }
  Feedback feedback(session, options.feedback);
  Inputs inputs(session.model(), for_task(options.inputs, session.model()), feedback.inputs());
  for (const std::string& message : inputs.notes()) note(message);
  // Random inputs go without saying only where nothing but the speed is asked for.
  if (!options.inputs.files.empty() || options.outputs.wanted()) note_random_values(inputs);
  const FrameInputs first = inputs.frame(0);

  start = Clock::now();
  for (int index = 0; index < session.streams(); ++index) {
    as_first_frame(inputs, feedback, [&] { session.stream(index).prepare(views_of(first)); });
  }
  const double time = milliseconds(opening + (Clock::now() - start));
  std::optional<Answers> answers = inputs.has_pictures() ? Answers::of(session.model()) : std::nullopt;
  return {std::move(feedback), std::move(inputs), std::move(session), time, std::move(estimate), std::move(answers)};
}

int64_t count_frames(const RunOptions& options, const Inputs& inputs) {
  const int64_t files = std::ssize(inputs.file_names());
  if (options.frames == 0) return files > 0 ? files : kDefaultFrames;
  if (options.frames >= files || !options.outputs.wanted()) return options.frames;
  note(fmt::format("running {} frames, not {}, so that every file gets its outputs", files, options.frames));
  return files;
}

Outputs prepare_destinations(const RunOptions& options, const Loaded& loaded) {
  std::vector<std::string> sources = loaded.inputs.paths();
  sources.push_back(options.program);
  Outputs outputs(loaded.session.model().outputs, options.outputs, loaded.inputs.file_names(), sources);
  if (options.trace.empty()) return outputs;
  if (options.trace.ends_with(".npy")) throw UsageError("a trace is JSON, so its name cannot end in .npy");
  if (options.json && is_standard_output(options.trace))
    throw UsageError("--trace and --json cannot share standard output");
  check_output_file(options.trace, dfp::kTextHead, sources);
  return outputs;
}

void take_outputs(Loaded& loaded, Outputs& outputs, size_t file, const std::vector<Tensor>& tensors) {
  outputs.take(file, tensors);
  const std::vector<std::string>& names = loaded.inputs.file_names();
  if (loaded.answers) loaded.answers->take(file, names.empty() ? "" : names[file], tensors);
}

// Times the frames, and tells the profiler and the trace, where present, about them.
Measurement measure(const RunOptions& options, Loaded& loaded, Outputs& outputs, std::optional<Profiler>& profiler,
                    std::optional<Trace>& trace) {
  const int64_t frames = count_frames(options, loaded.inputs);
  Benchmark benchmark(loaded.session, loaded.inputs, loaded.feedback);
  benchmark.warm_up(options.warmup);
  for (int stream = 0; (profiler || trace) && stream < loaded.session.streams(); ++stream) {
    loaded.session.stream(stream).observe([&profiler, &trace, stream](const LayerRun& run) {
      if (profiler) profiler->add(stream, run);
      if (trace) trace->add(stream, run);
    });
  }
  FrameObservers observers;
  observers.on_file = [&](size_t file, const std::vector<Tensor>& tensors) {
    take_outputs(loaded, outputs, file, tensors);
  };
  if (trace) observers.on_frame = [&](const FrameRun& run) { trace->add(run); };
  const std::vector<std::string>& notes = loaded.inputs.notes();
  const size_t said = notes.size();
  Measurement measurement = benchmark.measure(frames, observers);
  for (size_t index = said; index < notes.size(); ++index) note(notes[index]);
  return measurement;
}

void save_trace(const std::string& path, const Trace& trace, const std::string& title, int64_t frames) {
  trace.write(path, title);
  if (trace.frames_kept() == frames) return;
  note(fmt::format("a trace holds at most {} events, so it has {} of the {} frames whole", kMostTraceEvents,
                   trace.frames_kept(), frames));
}

void run_together(RunOptions options, const Program& program, Clock::duration reading,
                  const std::vector<size_t>& models) {
  const int64_t threads = options.threads > 0 ? options.threads : platform::available_processors();
  std::deque<Loaded> loaded;
  std::vector<Benchmark> benchmarks;
  benchmarks.reserve(models.size());
  for (size_t place = 0; place < models.size(); ++place) {
    options.threads = std::max<int64_t>(1, (threads + models.size() - 1 - place) / models.size());
    Loaded& one = loaded.emplace_back(load(options, program, place == 0 ? reading : Clock::duration(), models, place));
    if (place == 0 || one.session.device() != loaded[0].session.device()) note_device(options, one.session);
    benchmarks.emplace_back(one.session, one.inputs, one.feedback).warm_up(options.warmup);
  }
  const std::vector<Measurement> measurements =
      Benchmark::measure_together(benchmarks, count_frames(options, loaded[0].inputs));
  std::vector<Report> reports;
  reports.reserve(models.size());
  for (const Loaded& one : loaded) {
    reports.push_back({one.session, measurements[reports.size()], one.milliseconds, peak_memory_mb(), one.estimate});
  }
  print(options.json ? json_of(reports) : text_of(reports));
}

void run(const RunOptions& options) {
  // The inputs' sizes come from the model too.
  const dfp::Allowance for_inputs = dfp::Allowance::of({options.limits.max_memory});
  const dfp::LimitScope scope(for_inputs);
  const Clock::time_point start = Clock::now();
  const Program program = Program::load(options.program);
  const Clock::duration reading = Clock::now() - start;
  const std::vector<size_t> models = choose_models(program, options);
  if (models.size() > 1) return run_together(options, program, reading, models);
  Loaded loaded = load(options, program, reading, models, 0);
  const Session& session = loaded.session;
  Outputs outputs = prepare_destinations(options, loaded);
  note_device(options, session);

  std::optional<Profiler> profiler;
  std::optional<Trace> trace;
  if (options.profile) profiler.emplace(session.streams());
  if (!options.trace.empty()) trace.emplace(session.streams());
  const Measurement measurement = measure(options, loaded, outputs, profiler, trace);

  Report report{session, measurement, loaded.milliseconds, peak_memory_mb(), loaded.estimate};
  if (profiler) report.profile = profiler->profile(measurement.frames);
  if (loaded.inputs.file_names().empty()) take_outputs(loaded, outputs, 0, measurement.outputs);
  report.answers = std::move(loaded.answers);
  report.verdicts = outputs.verdicts();
  if (trace) save_trace(options.trace, *trace, session.model().name, measurement.frames);
  if (!is_standard_output(options.trace)) print(options.json ? json_of(report) : text_of(report));
  outputs.fail_on_mismatch();
}

}  // namespace
}  // namespace mxflow::tools

int main(int argc, char** argv) {
  using namespace mxflow::tools;
  return run_tool("mxrun", [&] {
    if (const std::optional<RunOptions> options = parse_run_options(argc, argv)) run(*options);
  });
}
