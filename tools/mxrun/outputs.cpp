// What becomes of a run's outputs.
#include "tools/mxrun/outputs.h"

#include <algorithm>

#include "dfp-format/base/fail.h"
#include "dfp-format/core/elements.h"
#include "tools/cli/console.h"
#include "tools/mxrun/output_folder.h"

namespace mxflow::tools {
namespace {

constexpr size_t kMostProblemsInAnError = 5;

// A copy with float32 for bfloat16, or nothing if no output has that type.
std::optional<std::vector<Tensor>> widen_bfloat16(const std::vector<Tensor>& outputs) {
  const auto is_narrow = [](const Tensor& tensor) { return tensor.type() == ElementType::kBfloat16; };
  if (std::none_of(outputs.begin(), outputs.end(), is_narrow)) return std::nullopt;
  std::vector<Tensor> wide;
  wide.reserve(outputs.size());
  for (const Tensor& output : outputs) {
    wide.push_back(is_narrow(output)
                       ? dfp::tensor_from_doubles(ElementType::kFloat32, output.shape(), dfp::to_doubles(output.view()))
                       : Tensor(output.view()));
  }
  return wide;
}

}  // namespace

Outputs::Outputs(std::vector<Port> ports, OutputOptions options, std::vector<std::string> file_names,
                 const std::vector<std::string>& sources)
    : ports_(std::move(ports)),
      options_(std::move(options)),
      subfolders_(std::move(file_names)),
      verdicts_(ports_.size() + 1) {
  if (subfolders_.empty()) subfolders_.emplace_back();
  if (!options_.expect_folder.empty()) {
    // Only the first is read twice, which finds files of a wrong kind at little cost.
    read_output_folder(path_in(options_.expect_folder, subfolders_[0]));
    for (const std::string& name : subfolders_) check_holds_outputs(path_in(options_.expect_folder, name));
  }
  if (!options_.folder.empty()) prepare_output_folders(options_.folder, subfolders_, ports_.size(), sources);
  for (const Port& port : ports_) {
    if (port.type != ElementType::kBfloat16 || !options_.wanted()) continue;
    note(fmt::format("output {} is bfloat16, which .npy lacks, so its file holds float32", quote(port.name)));
  }
}

void Outputs::take(size_t file, const std::vector<Tensor>& outputs) {
  if (!options_.wanted()) return;
  const std::optional<std::vector<Tensor>> wide = widen_bfloat16(outputs);
  const std::vector<Tensor>& tensors = wide ? *wide : outputs;
  if (!options_.folder.empty()) write_output_folder(path_in(options_.folder, subfolders_[file]), tensors);
  if (!options_.expect_folder.empty()) judge(subfolders_[file], tensors);
}

void Outputs::judge(const std::string& subfolder, const std::vector<Tensor>& outputs) {
  std::vector<Verdict> verdicts =
      compare(ports_, outputs, read_output_folder(path_in(options_.expect_folder, subfolder)), options_.tolerance);
  for (size_t index = 0; index < verdicts.size(); ++index) {
    Verdict& verdict = verdicts[index];
    verdict.file = path_in(subfolder, verdict.file);
    std::vector<Verdict>& kept = verdicts_[std::min(index, ports_.size())];
    const bool failed = !verdict.problem.empty();
    if (!kept.empty() && kept[0].problem.empty() && (failed || verdict.error > kept[0].error)) kept.clear();
    if (failed || kept.empty()) kept.push_back(std::move(verdict));
  }
}

std::optional<std::vector<Verdict>> Outputs::verdicts() const {
  if (options_.expect_folder.empty()) return std::nullopt;
  std::vector<Verdict> all;
  for (const std::vector<Verdict>& kept : verdicts_) all.insert(all.end(), kept.begin(), kept.end());
  return all;
}

void Outputs::fail_on_mismatch() const {
  std::vector<std::string> problems;
  for (const Verdict& verdict : verdicts().value_or(std::vector<Verdict>())) {
    if (!verdict.problem.empty()) problems.push_back(printable(verdict.file) + ": " + verdict.problem);
  }
  if (problems.empty()) return;
  if (const size_t count = problems.size(); count > kMostProblemsInAnError) {
    problems.resize(kMostProblemsInAnError);
    problems.push_back(fmt::format("and {} more", count - kMostProblemsInAnError));
  }
  invalid("the outputs differ from those in {}: {}", quote(options_.expect_folder), join(problems, "; "));
}

}  // namespace mxflow::tools
