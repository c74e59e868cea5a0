// Making a model's inputs from files, from folders and from random values.
#include "tools/inputs/inputs.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <random>

#include "dfp-format/file.h"
#include "dfp-format/file_kind.h"
#include "dfp-format/tensor_type.h"
#include "runtime/ports.h"
#include "tools/cli/console.h"
#include "tools/cli/port_names.h"
#include "tools/inputs/conversion.h"
#include "tools/inputs/npy.h"

namespace mxflow::tools {
namespace {

namespace fs = std::filesystem;

void pin(Port& port, const std::vector<std::optional<int64_t>>& sizes) {
  std::vector<Dimension> shape = port.shape.value_or(std::vector<Dimension>(sizes.size()));
  bool fits = shape.size() == sizes.size();
  for (size_t axis = 0; fits && axis < sizes.size(); ++axis) {
    if (!shape[axis].size) shape[axis].size = sizes[axis];
    fits = !sizes[axis] || shape[axis].size == sizes[axis];
  }
  if (!fits) {
    invalid("--input-shape {} does not fit input {}, which is {}", describe_sizes(sizes), quote(port.name),
            describe_type(port));
  }
  port.shape = std::move(shape);
}

// From [0, 1) for floats, 0 or 1 for the types that indices have, and up to 127 for bytes.
Tensor random_tensor(ElementType type, const dfp::Ints& shape, uint32_t seed) {
  Tensor tensor(type, shape);
  std::mt19937 random(seed);
  const size_t size = dfp::size_of(type);
  // No more bits than the type holds exactly, so that nothing rounds up to 1.
  const int bits = dfp::is_float(type) ? (size == 2 ? 8 : 24) : dfp::is_integer(type) && size == 1 ? 7 : 1;
  const double unit = dfp::is_float(type) ? std::ldexp(1.0, -bits) : 1.0;
  dfp::visit_type(type, [&]<class T>(std::type_identity<T>) {
    for (T& element : tensor.elements<T>()) {
      element = dfp::convert_element<T>(static_cast<double>(random() >> (32 - bits)) * unit);
    }
  });
  return tensor;
}

Tensor zeros(ElementType type, const dfp::Ints& shape) {
  Tensor tensor(type, shape);
  std::fill(tensor.bytes().begin(), tensor.bytes().end(), std::byte{0});
  return tensor;
}

// The sizes that files and --input-shape give to named dimensions, which the other inputs may share.
class NamedSizes {
 public:
  void learn(const Port& port, const Tensor* file) {
    if (!port.shape) return;
    const std::vector<Dimension>& shape = *port.shape;
    const bool from_file = file != nullptr && file->shape().size() == shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<int64_t> size = from_file ? file->shape()[axis] : shape[axis].size;
      if (!size || shape[axis].name.empty()) continue;
      // A name that has had two sizes, as "?" may, stands for neither.
      std::optional<int64_t>& known = sizes_.try_emplace(shape[axis].name, size).first->second;
      if (known != size) known.reset();
    }
  }

  // The shape of an input without a file. Adds to `assumed` each axis that is 1 because nothing gives its size.
  dfp::Ints shape_of(const Port& port, bool is_state, std::vector<size_t>& assumed) const {
    const auto open = [&](std::string_view what) {
      invalid("input {} is {}: give its open {} with --input-shape {}, or a file with --input", quote(port.name),
              describe_type(port), what, quote(port.name + "=SIZE,SIZE,..."));
    };
    if (!port.shape) open("shape");
    dfp::Ints shape;
    for (const Dimension& dimension : *port.shape) {
      const auto named = sizes_.find(dimension.name);
      const std::optional<int64_t> size = dimension.size || named == sizes_.end() ? dimension.size : named->second;
      if (!size && !shape.empty() && !is_state) open("dimensions");
      if (!size) assumed.push_back(shape.size());
      shape.push_back(size.value_or(1));
    }
    return shape;
  }

 private:
  std::map<std::string, std::optional<int64_t>> sizes_;
};

bool is_scaled(const PictureOptions& options) { return !options.mean.empty() || !options.deviation.empty(); }

bool are_fractions(const std::vector<double>& values) {
  return !values.empty() &&
         std::all_of(values.begin(), values.end(), [](double value) { return value > 0 && value < 1; });
}

}  // namespace

Inputs::Inputs(const std::vector<Port>& ports, const InputOptions& options, const std::vector<size_t>& states)
    : picture_(options.picture) {
  sources_.reserve(ports.size());
  for (const Port& port : ports) sources_.push_back({port});
  for (const size_t index : states) sources_[index].is_state = true;
  for (const NamedShape& shape : options.shapes) {
    Source& source =
        sources_[with_context([] { return "--input-shape"; }, [&] { return find_port(ports, shape.name, "input"); })];
    pin(source.port, shape.sizes);
    source.pinned = describe_sizes(shape.sizes);
  }
  for (const std::string& argument : options.files) {
    auto [index, path] =
        with_context([&] { return "--input " + quote(argument); }, [&] { return split_input_path(ports, argument); });
    if (sources_[index].path) throw UsageError("--input is given twice for " + quote(ports[index].name));
    sources_[index].path = std::move(path);
  }
  for (Source& source : sources_) {
    if (source.path) with_context([&] { return "input " + quote(source.port.name); }, [&] { open(source); });
  }
  if (!states.empty()) {
    if (const auto name = find_misnumbered(file_names()); name != file_names().end()) {
      note(fmt::format("{} runs before {}, as files go in name order; pad their numbers with zeros", quote(name[0]),
                       quote(name[1])));
    }
  }
  first_ = make_frame(0);
  if (!saw_picture_ && (is_scaled(picture_) || picture_.bgr || picture_.fit != Fit::kStretch)) {
    note("--mean, --std, --bgr and --resize have no effect on inputs that are not pictures");
  }
}

const std::vector<std::string>& Inputs::file_names() const {
  static const std::vector<std::string> kNone;
  const InputFolder* folder = first_folder();
  return folder != nullptr ? folder->files : kNone;
}

FrameInputs Inputs::frame(size_t file) { return file == 0 ? first_ : make_frame(file); }

std::vector<std::string> Inputs::paths() const {
  std::vector<std::string> paths;
  for (const Source& source : sources_) {
    if (source.path && !source.folder) paths.push_back(*source.path);
    if (!source.folder) continue;
    for (const std::string& name : source.folder->files) paths.push_back(fs::path(source.folder->path) / name);
  }
  return paths;
}

std::vector<std::string> Inputs::random_names() const {
  std::vector<std::string> names;
  for (const Source& source : sources_) {
    if (!source.path && !source.is_state) names.push_back(source.port.name);
  }
  return names;
}

const InputFolder* Inputs::first_folder() const {
  for (const Source& source : sources_) {
    if (source.folder) return &*source.folder;
  }
  return nullptr;
}

void Inputs::open(Source& source) {
  const std::string& path = *source.path;
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    source.tensor = std::make_shared<Tensor>(read(source, path));
    return;
  }
  if (source.is_state) {
    invalid("--feedback feeds it, so it takes one file to start from, not the folder {}", quote(path));
  }
  InputFolder folder = list_input_folder(path);
  if (!folder.skipped.empty()) note(describe_skipped(folder));
  if (const InputFolder* first = first_folder(); first != nullptr && !pair_by_name(*first, folder)) {
    note(fmt::format("{} and {} have no file name in common, so their files are paired in name order",
                     quote(first->path), quote(path)));
  }
  source.folder = std::move(folder);
}

FrameInputs Inputs::make_frame(size_t file) {
  FrameInputs tensors;
  NamedSizes sizes;
  for (const Source& source : sources_) {
    std::shared_ptr<const Tensor> tensor = source.path ? source.tensor : nullptr;
    if (source.folder) {
      const std::string path = fs::path(source.folder->path) / source.folder->files[file];
      tensor = std::make_shared<Tensor>(
          with_context([&] { return "input " + quote(source.port.name); }, [&] { return read(source, path); }));
    }
    sizes.learn(source.port, tensor.get());
    tensors.push_back(std::move(tensor));
  }
  for (size_t index = 0; index < sources_.size(); ++index) {
    Source& source = sources_[index];
    if (source.path) continue;
    std::vector<size_t> assumed;
    const dfp::Ints shape = sizes.shape_of(source.port, source.is_state, assumed);
    if (file == 0) source.assumed_axes = std::move(assumed);
    if (!source.tensor || source.tensor->shape() != shape) {
      const ElementType type = source.port.type;
      source.tensor =
          std::make_shared<Tensor>(source.is_state ? zeros(type, shape) : random_tensor(type, shape, index + 1));
    }
    tensors[index] = source.tensor;
  }
  return tensors;
}

Tensor Inputs::read(const Source& source, const std::string& path) {
  const std::string head = dfp::InputFile(path).head(dfp::kFileHeadSize);
  if (is_npy(head)) return from_npy(source, path);
  if (is_picture(head)) return from_picture(source.port, path);
  if (is_npz(path)) invalid("{} is an archive of arrays; unzip it, and give each input its .npy file", quote(path));
  const std::string kind = dfp::identify_file(head);
  invalid("{} is not a .npy file or a PNG, JPEG or BMP picture{}{}", quote(path), kind.empty() ? "" : ": it is ", kind);
}

Tensor Inputs::from_npy(const Source& source, const std::string& path) {
  const Port& port = source.port;
  Tensor tensor = read_npy(path);
  if (source.pinned && !runtime::fits(port, tensor.shape())) {
    invalid("{} has shape {}, and --input-shape says {}", quote(path), dfp::to_string(tensor.shape()), *source.pinned);
  }
  if (tensor.type() == port.type) return tensor;
  note(fmt::format("converted {}{} from {} to {} for input {}", source.folder ? "files of " : "", quote(*source.path),
                   name_of(tensor.type()), name_of(port.type), quote(port.name)));
  return with_context([&] { return quote(path); }, [&] { return convert(tensor, port.type); });
}

Tensor Inputs::from_picture(const Port& port, const std::string& path) {
  saw_picture_ = true;
  if (port.type == ElementType::kUint8 && is_scaled(picture_)) {
    note(fmt::format("input {} is uint8, so --mean and --std do not apply", quote(port.name)));
  }
  if (are_fractions(picture_.mean) && (picture_.deviation.empty() || are_fractions(picture_.deviation))) {
    note("--mean and --std apply to pixels of 0 to 255; multiply values meant for 0 to 1 by 255");
  }
  const Picture picture = read_picture(path);
  if (picture.is_transparent) {
    note(fmt::format("input {} gets no alpha channel, so transparent pixels show the colour that they hide",
                     quote(port.name)));
  }
  return preprocess(picture, port, picture_);
}

void Inputs::note(std::string message) {
  if (std::find(notes_.begin(), notes_.end(), message) == notes_.end()) notes_.push_back(std::move(message));
}

void note_random_values(const Inputs& inputs) {
  std::vector<std::string> names = inputs.random_names();
  for (std::string& name : names) name = quote(name);
  if (!names.empty()) note(fmt::format("using seeded random values for {}, as no --input names a file", join(names)));
}

}  // namespace mxflow::tools
