// The result of a run, for people and for scripts.
#include "tools/mxrun/report.h"

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/report_json.h"
#include "tools/cli/report_text.h"
#include "tools/cli/tensor_arguments.h"

namespace mxflow::tools {
namespace {

using Cells = std::vector<std::string>;
using Members = std::vector<Json::Member>;

Cells with_figures(Cells cells, const ProfileRow& row) {
  cells.insert(cells.end(), {fmt::format("{:g}", row.runs), fmt::format("{:.3f}", row.milliseconds),
                             fmt::format("{:.1f}%", 100 * row.share), fmt::format("{:.1f}", row.gflops_per_second()),
                             fmt::format("{:.1f}", row.gigabytes_per_second())});
  return cells;
}

std::string text_of(const Profile& profile) {
  const auto kernel_of = [&](const ProfileRow& row) {
    return profile.device_share && row.device.empty() ? "cpu " + row.kernel : row.kernel;
  };
  std::vector<Cells> layers{{"layer", "operators", "kernel", "output", "runs", "ms", "share", "GFLOP/s", "GB/s"}};
  for (const ProfileRow& row : profile.layers) {
    const std::string shape = row.output_shape ? describe_sizes(*row.output_shape) : "[*]";
    layers.push_back(with_figures({shortened(row.name), shortened(row.operators), kernel_of(row), shape}, row));
  }
  std::vector<Cells> kernels{{"kernel", "layers", "runs", "ms", "share", "GFLOP/s", "GB/s"}};
  for (const ProfileRow& row : profile.kernels) {
    kernels.push_back(with_figures({kernel_of(row), std::to_string(row.layers)}, row));
  }
  kernels.push_back(with_figures({"total", std::to_string(profile.total.layers)}, profile.total));
  return format_table(layers, "<<<<>>>>>") + '\n' + format_table(kernels, "<>>>>>>") + '\n' +
         (profile.device_share
              ? fmt::format("{:.2f}% of the arithmetic ran on the device\n\n", 100 * *profile.device_share)
              : "");
}

std::string text_of(const std::vector<Verdict>& verdicts) {
  std::vector<Cells> rows{{"expected", "output", "result"}};
  for (const Verdict& verdict : verdicts) {
    rows.push_back(
        {printable(verdict.file), printable(verdict.name),
         verdict.problem.empty() ? fmt::format("ok, error {:.2e}", *verdict.error) : "FAILED: " + verdict.problem});
  }
  return format_table(rows, "<<<") + '\n';
}

Json with_figures(Members members, const ProfileRow& row) {
  members.insert(members.end(), {{"runs", row.runs},
                                 {"gflop", row.flops / 1e9},
                                 {"ms", row.milliseconds},
                                 {"share", row.share},
                                 {"gflop_per_s", row.gflops_per_second()},
                                 {"gb_per_s", row.gigabytes_per_second()}});
  return Json::object(members);
}

Json device_of(const ProfileRow& row) { return row.device.empty() ? Json() : Json(row.device); }

Json shape_of(const ProfileRow& row) { return row.output_shape ? Json::array_of(*row.output_shape) : Json(); }

Json json_of(const Profile& profile) {
  std::vector<Json> layers;
  layers.reserve(profile.layers.size());
  for (const ProfileRow& row : profile.layers) {
    layers.push_back(with_figures(Members{{"name", row.name},
                                          {"operators", row.operators},
                                          {"kernel", row.kernel},
                                          {"device", device_of(row)},
                                          {"output_shape", shape_of(row)}},
                                  row));
  }
  std::vector<Json> kernels;
  kernels.reserve(profile.kernels.size());
  for (const ProfileRow& row : profile.kernels) {
    kernels.push_back(
        with_figures(Members{{"kernel", row.kernel}, {"device", device_of(row)}, {"layers", row.layers}}, row));
  }
  return Json::object({{"layers", Json::array(layers)},
                       {"kernels", Json::array(kernels)},
                       {"device_share", profile.device_share},
                       {"total", with_figures(Members{{"layers", profile.total.layers}}, profile.total)}});
}

Json json_of(const std::vector<Verdict>& verdicts) {
  std::vector<Json> outputs;
  bool all_passed = true;
  for (const Verdict& verdict : verdicts) {
    const bool passed = verdict.problem.empty();
    all_passed = all_passed && passed;
    outputs.push_back(Json::object({{"file", verdict.file},
                                    {"name", verdict.name},
                                    {"passed", passed},
                                    {"error", verdict.error},
                                    {"problem", passed ? Json() : Json(verdict.problem)}}));
  }
  return Json::object({{"passed", all_passed}, {"outputs", Json::array(outputs)}});
}

}  // namespace

std::string text_of(const Report& report) {
  const Session& session = report.session;
  const Measurement& measurement = report.measurement;
  const LatencySummary& latency = measurement.latency;
  std::string text;
  if (report.profile) text += text_of(*report.profile);
  if (report.answers) text += report.answers->text();
  if (report.verdicts) text += text_of(*report.verdicts);
  text +=
      fmt::format("{} on {} ({}), {}, {}\n", bold(printable(session.model().name)), session.device(),
                  session.device_detail(), counted(session.threads(), "thread"), counted(session.streams(), "stream"));
  if (report.estimate) {
    text += fmt::format("  estimate for the accelerator, not measured: {}\n", describe_estimate(*report.estimate));
  }
  text += fmt::format("  load     {:.1f} ms\n", report.load_ms);
  if (report.peak_memory_mb) text += fmt::format("  memory   {:.1f} MiB at peak\n", *report.peak_memory_mb);
  text += fmt::format("  latency  median {:.3f} ms, mean {:.3f}, min {:.3f}, p99 {:.3f}, max {:.3f}\n", latency.median,
                      latency.mean, latency.min, latency.p99, latency.max);
  text += fmt::format("  speed    {} ({} in {:.2f} s)\n",
                      bold(fmt::format("{:.{}f} FPS", measurement.fps(), measurement.fps() < 10 ? 3 : 1)),
                      counted(measurement.frames, "frame"), measurement.seconds);
  return text;
}

std::string json_of(const Report& report) {
  const Session& session = report.session;
  const LatencySummary& latency = report.measurement.latency;
  Members members{{"model", session.model().name},
                  {"device", session.device()},
                  {"device_detail", session.device_detail()},
                  {"frames", report.measurement.frames},
                  {"threads", session.threads()},
                  {"streams", session.streams()},
                  {"fps", report.measurement.fps()},
                  {"load_ms", report.load_ms},
                  {"peak_memory_mb", report.peak_memory_mb},
                  {"latency_ms", Json::object({{"mean", latency.mean},
                                               {"median", latency.median},
                                               {"min", latency.min},
                                               {"max", latency.max},
                                               {"p99", latency.p99}})}};
  if (report.estimate) members.emplace_back("estimated", json_of(*report.estimate));
  if (report.profile) members.emplace_back("profile", json_of(*report.profile));
  if (report.answers) members.emplace_back("answers", report.answers->json());
  if (report.verdicts) members.emplace_back("expect", json_of(*report.verdicts));
  return Json::object(members).text() + '\n';
}

}  // namespace mxflow::tools
