// What a program says of a picture.
#include "tools/mxrun/answers.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/tensor_type.h"
#include "tools/cli/console.h"
#include "tools/cli/report_text.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

bool is_list_of_scores(const Port& port) {
  if (!dfp::is_float(port.type) || !port.shape || port.shape->empty()) return false;
  const auto classes = port.shape->begin() + (port.shape->size() > 1 ? 1 : 0);
  return classes->size.value_or(0) > 1 &&
         std::all_of(classes + 1, port.shape->end(), [](const Dimension& axis) { return axis.size == 1; });
}

}  // namespace

// Any model could have that property.
bool has_task(const ModelInfo& model) {
  const std::vector<Port>& ports = model.outputs;
  return model.metadata.properties.contains("mxflow.task") && model.inputs.size() == 1 && ports.size() >= 2 &&
         ports.back().name == "classes" && ports.back().type == ElementType::kInt64 && ports.end()[-2].name == "scores";
}

std::optional<Answers> Answers::of(const ModelInfo& model) {
  Answers answers;
  answers.has_task_ = has_task(model);
  if (!answers.has_task_ && (model.outputs.size() != 1 || !is_list_of_scores(model.outputs[0]))) return std::nullopt;
  if (const auto labels = model.metadata.properties.find("mxflow.labels"); labels != model.metadata.properties.end()) {
    answers.labels_ = split(labels->second, "\n");
  }
  return answers;
}

std::vector<Answers::Finding> Answers::findings_in(const std::vector<Tensor>& outputs) const {
  std::vector<Finding> findings;
  if (!has_task_) {
    constexpr size_t kShown = 5;
    std::vector<double> scores = dfp::to_doubles(outputs[0].view());
    // A batch repeats the picture.
    if (outputs[0].shape().size() > 1 && !scores.empty()) scores.resize(outputs[0].shape()[1]);
    for (const double score : scores) findings.push_back({std::ssize(findings), score});
    std::ranges::stable_sort(findings, std::greater(),
                             [](const Finding& one) { return std::isnan(one.score) ? -HUGE_VAL : one.score; });
    findings.resize(std::min(kShown, findings.size()));
    return findings;
  }
  const dfp::Ints classes = dfp::to_ints(outputs.back().view());
  const std::vector<double> scores = dfp::to_doubles(outputs.end()[-2].view());
  const std::vector<double> boxes = outputs.size() > 2 ? dfp::to_doubles(outputs[0].view()) : std::vector<double>();
  for (size_t index = 0; index < std::min(classes.size(), scores.size()); ++index) {
    Finding& finding = findings.emplace_back(Finding{classes[index], scores[index]});
    if (boxes.size() == 4 * classes.size()) std::copy_n(&boxes[4 * index], 4, finding.box.emplace().begin());
  }
  return findings;
}

void Answers::take(size_t index, const std::string& file, const std::vector<Tensor>& outputs) {
  answers_[index] = {file, findings_in(outputs)};
}

std::optional<std::string> Answers::label_of(const Finding& finding) const {
  return finding.number >= 0 && finding.number < std::ssize(labels_) ? std::optional(labels_[finding.number])
                                                                     : std::nullopt;
}

std::string Answers::text() const {
  std::string text;
  for (const auto& [index, answer] : answers_) {
    if (!answer.file.empty()) text += bold(printable(answer.file)) + '\n';
    if (answer.findings.empty()) {
      text += "nothing found\n\n";
      continue;
    }
    std::vector<std::vector<std::string>> rows{{"class", "score"}};
    if (answer.findings[0].box) rows[0].insert(rows[0].end(), {"left", "top", "right", "bottom"});
    for (const Finding& finding : answer.findings) {
      auto& row = rows.emplace_back(std::vector{printable(label_of(finding).value_or(std::to_string(finding.number))),
                                                fmt::format("{:.3f}", finding.score)});
      for (size_t side = 0; finding.box && side < finding.box->size(); ++side)
        row.push_back(fmt::format("{:.0f}", (*finding.box)[side]));
    }
    text += format_table(rows, std::string("<>>>>>", rows[0].size())) + '\n';
  }
  return text;
}

Json Answers::json() const {
  const auto json_of_finding = [&](const Finding& finding) {
    std::vector<Json::Member> members{
        {"class", finding.number}, {"label", label_of(finding)}, {"score", finding.score}};
    if (finding.box) members.emplace_back("box", Json::array_of(std::vector(finding.box->begin(), finding.box->end())));
    return Json::object(members);
  };
  std::vector<Json> all;
  all.reserve(answers_.size());
  for (const auto& [index, answer] : answers_) {
    all.push_back(Json::object({{"file", answer.file.empty() ? Json() : Json(answer.file)},
                                {"found", Json::array_of(answer.findings, json_of_finding)}}));
  }
  return Json::array(all);
}

}  // namespace mxflow::tools
