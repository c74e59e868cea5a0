// The flags that put a task around a model.
#include "tools/mxcc/task_flags.h"

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "tools/cli/console.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/report_json.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

// The 80 categories of the COCO data set, in the order of their ids.
constexpr std::string_view kCocoLabels =
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";

std::vector<std::string> read_labels(const std::string& path) {
  if (path == "coco") return split(kCocoLabels);
  constexpr uint64_t kLargestFile = 64 << 20;
  const dfp::InputFile file(path);
  if (file.size() > kLargestFile) invalid("{} is too large for a list of labels", quote(path));
  return with_context([&] { return quote(path); }, [&] { return parse_labels(file.read_all()); });
}

const char* name_of_kind(Task::Kind kind) { return kind == Task::Kind::kDetect ? "detect" : "classify"; }

double share_in(const std::string& text) {
  const std::optional<double> share = parse_number(text);
  if (!share || *share < 0 || *share > 1) throw UsageError(quote(text) + " is not a number from 0 to 1");
  return *share;
}

int64_t count_in(const std::string& text) {
  const int64_t count = parse_integer(text).value_or(0);
  if (count < 1) throw UsageError(quote(text) + " is not a whole number above 0");
  return count;
}

}  // namespace

void declare_task(CommandLine& line, TaskFlags& flags) {
  const auto task = [&flags]() -> Task& { return flags.task ? *flags.task : flags.task.emplace(); };
  const auto is_named = std::make_shared<bool>(false);
  line.option("--task", "TASK", "Take a picture of any size and give the answer: detect or classify",
              [=](const std::string& value) {
                if (value != "detect" && value != "classify")
                  throw UsageError(quote(value) + " is not detect or classify");
                task().kind = value == "detect" ? Task::Kind::kDetect : Task::Kind::kClassify;
                *is_named = true;
              });
  line.text("--labels", "FILE", "The classes' names, one on each line; or coco (default: the model's own)",
            flags.labels);
  line.option("--top", "K", "How many classes to give (default: 5)",
              [=](const std::string& value) { task().top = count_in(value); });
  line.option("--min-score", "S", "Give only boxes with a higher score (default: 0.25)",
              [=](const std::string& value) { task().min_score = share_in(value); });
  line.option("--max-overlap", "IOU",
              "Drop a box that overlaps a better one of its class by more (default: the decoder's)",
              [=](const std::string& value) { task().max_overlap = share_in(value); });
  line.option("--max-boxes", "N", "Give at most so many boxes (default: 300)",
              [=](const std::string& value) { task().max_boxes = count_in(value); });
  line.option("--decoder", "NAME", "What the outputs mean, if mxcc cannot tell:\n" + join(decoder_names()),
              [=](const std::string& value) { task().decoder = value; });
  line.after_parsing([&flags, is_named] {
    if (*is_named || (!flags.task && flags.labels.empty())) return;
    throw UsageError("--labels, --top, --min-score, --max-overlap, --max-boxes and --decoder need --task");
  });
}

std::optional<Task> task_of(const TaskFlags& flags, const Preprocessing& pictures) {
  std::optional<Task> task = flags.task;
  if (task) task->pictures = pictures;
  if (task && !flags.labels.empty()) task->labels = read_labels(flags.labels);
  return task;
}

std::string describe_task(const TaskReport& report) {
  const Task& task = report.task;
  std::string text =
      task.top ? fmt::format("--top {}, {} a softmax", *task.top, report.adds_softmax ? "adding" : "without adding")
               : fmt::format("--decoder {} --min-score {}", task.decoder, *task.min_score);
  if (task.max_overlap) text += fmt::format(" --max-overlap {}", *task.max_overlap);
  return fmt::format("  pixels  {}, to {}\n  answer  {}\n", flags_of(task.pictures),
                     describe_type(report.network.inputs[0]), text);
}

Json json_of_task(const TaskReport& report) {
  const Task& task = report.task;
  return Json::object({{"kind", name_of_kind(task.kind)},
                       {"preprocessing", json_of(std::optional(task.pictures))},
                       {"labels", Json::array_of(task.labels)},
                       {"top", task.top},
                       {"decoder", task.decoder.empty() ? Json() : Json(task.decoder)},
                       {"min_score", task.min_score},
                       {"max_overlap", task.max_overlap},
                       {"max_boxes", task.max_boxes}});
}

}  // namespace mxflow::tools
