// The flags that put a task around a model.
#pragma once

#include "mxflow/compiler.h"
#include "tools/cli/command_line.h"
#include "tools/cli/json.h"

namespace mxflow::tools {

struct TaskFlags {
  std::optional<Task> task;  // Without its labels and pictures.
  std::string labels;        // A file, or "coco".
};

void declare_task(CommandLine& line, TaskFlags& flags);

// Reads the labels. Nothing without --task.
std::optional<Task> task_of(const TaskFlags& flags, const Preprocessing& pictures);

// For the summary.
std::string describe_task(const TaskReport& report);
Json json_of_task(const TaskReport& report);

}  // namespace mxflow::tools
