// Making a model's inputs from the files and folders that the command line names, and from random values.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mxflow/runtime.h"
#include "tools/cli/tensor_arguments.h"
#include "tools/inputs/input_folder.h"
#include "tools/inputs/npz.h"

namespace mxflow::tools {

struct InputOptions {
  // "NAME=PATH". A model with one input needs no "NAME=", nor does an .npz file, or a folder of them, for all the rest.
  std::vector<std::string> files;
  std::vector<NamedShape> shapes;
  Preprocessing picture;  // As the flags give it. The model may have the rest.
};

// In the model's order. Frames share the tensors that do not come from a folder.
using FrameInputs = std::vector<std::shared_ptr<const Tensor>>;

// The tensors have the ports' types. Whether their shapes fit is left to the stream.
class Inputs {
 public:
  // Lists the folders and reads the first frame. `states` are the inputs that start as zeros if they have no file.
  Inputs(const ModelInfo& model, const InputOptions& options, const std::vector<size_t>& states = {});

  // A name for each frame: those of the files in the first input that is a folder. Empty if none is.
  const std::vector<std::string>& file_names() const;
  // Reads the frame with that index in `file_names`. Frame 0 always exists, and is in memory already.
  FrameInputs frame(size_t file);

  // Whether the first frame has one.
  bool has_pictures() const { return saw_picture_; }
  // Of every file that is read.
  std::vector<std::string> paths() const;
  // Of the inputs that get random values.
  std::vector<std::string> random_names() const;
  // The axes on which an input of the first frame has size 1 only because nothing gave a size.
  const std::vector<size_t>& assumed_axes(size_t input) const { return sources_[input].assumed_axes; }
  // What the user should know, such as a conversion, each once. Later frames may add to them.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Source {
    Port port;                          // With the sizes from --input-shape.
    std::optional<std::string> pinned;  // Those sizes, for messages.
    bool is_state = false;
    std::optional<std::string> path;
    bool shares_archive = false;        // `path` is for several inputs, so only an array of its name is for this one.
    std::optional<InputFolder> folder;  // If `path` is one.
    std::shared_ptr<const Tensor> tensor;  // Its one file, or the values that were last made for it.
    std::vector<size_t> assumed_axes;
  };

  const InputFolder* first_folder() const;
  void assign_paths(const std::vector<Port>& ports, const std::vector<std::string>& arguments);
  void share_archive(const std::string& path);
  void open(Source& source);
  void require_pictures();
  FrameInputs make_frame(size_t file);
  Tensor read(const Source& source, const std::string& path);
  NpzFile& archive_at(const std::string& path);
  Tensor from_array(const Source& source, Tensor tensor, const std::string& path);
  Tensor from_picture(const Port& port, const std::string& path);
  void note(std::string message);

  std::vector<Source> sources_;
  Preprocessing picture_;
  bool has_scale_flags_;
  std::optional<NpzFile> archive_;  // The one that was read last.
  FrameInputs first_;
  bool saw_picture_ = false;
  std::vector<std::string> notes_;
};

// For flags for pictures that come with none.
[[noreturn]] void refuse_flags_for_arrays();

// Tells the user which inputs have no file, if any.
void note_random_values(const Inputs& inputs);

// The views are valid while the tensors live.
inline std::vector<TensorView> views_of(const FrameInputs& tensors) {
  std::vector<TensorView> views;
  views.reserve(tensors.size());
  for (const std::shared_ptr<const Tensor>& tensor : tensors) views.push_back(tensor->view());
  return views;
}

}  // namespace mxflow::tools
