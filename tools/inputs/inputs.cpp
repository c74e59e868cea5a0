// Making a model's inputs from files, from folders and from random values.
#include "tools/inputs/inputs.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <random>

#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"
#include "dfp-format/core/tensor_type.h"
#include "runtime/engine/plan/ports.h"
#include "tools/cli/console.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/port_names.h"
#include "tools/inputs/conversion.h"
#include "tools/inputs/npy.h"
#include "tools/inputs/preprocess.h"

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

// The bytes that strings of those lengths take. The program refuses a length that is out of range.
int64_t text_size(const Tensor& lengths) {
  int64_t size = 0;
  for (const int64_t length : dfp::to_ints(lengths.view())) size += std::clamp<int64_t>(length, 0, INT32_MAX);
  return size;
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

// The .npz file that an argument without "NAME=" stands for: itself, or the first in its folder.
std::optional<std::string> first_archive(const std::string& argument) {
  std::error_code ignored;
  if (argument.find('=') != std::string::npos && !fs::exists(argument, ignored)) return std::nullopt;
  std::string path = fs::is_directory(argument, ignored) ? list_input_folder(argument).path_of(0) : argument;
  return is_npz(path) ? std::optional(std::move(path)) : std::nullopt;
}

}  // namespace

Inputs::Inputs(const ModelInfo& model, const InputOptions& options, const std::vector<size_t>& states)
    : picture_(combine(options.picture, model.preprocessing)),
      has_scale_flags_(!options.picture.mean.empty() || !options.picture.deviation.empty()) {
  const std::vector<Port>& ports = model.inputs;
  sources_.reserve(ports.size());
  for (const Port& port : ports) sources_.push_back({port});
  for (const size_t index : states) sources_[index].is_state = true;
  for (const NamedShape& shape : options.shapes) {
    Source& source =
        sources_[with_context([] { return "--input-shape"; }, [&] { return find_port(ports, shape.name, "input"); })];
    pin(source.port, shape.sizes);
    source.pinned = describe_sizes(shape.sizes);
  }
  assign_paths(ports, options.files);
  for (Source& source : sources_) {
    if (source.path) with_context([&] { return "input " + quote(source.port.name); }, [&] { open(source); });
  }
  if (const InputFolder* folder = first_folder(); folder != nullptr && !states.empty()) require_certain_order(*folder);
  first_ = make_frame(0);
  if (options.picture != Preprocessing()) require_pictures();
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
    for (size_t file = 0; file < source.folder->files.size(); ++file) paths.push_back(source.folder->path_of(file));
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

void Inputs::assign_paths(const std::vector<Port>& ports, const std::vector<std::string>& arguments) {
  std::optional<std::string> archive;
  for (const std::string& argument : arguments) {
    if (ports.size() > 1 && first_archive(argument)) {
      if (archive) throw UsageError("only one --input can go without NAME=");
      archive = argument;
      continue;
    }
    auto [index, path] =
        with_context([&] { return "--input " + quote(argument); }, [&] { return split_input_path(ports, argument); });
    if (sources_[index].path) throw UsageError("--input is given twice for " + quote(ports[index].name));
    sources_[index].path = std::move(path);
  }
  if (archive) share_archive(*archive);
}

// Among the inputs that have no file of their own. A state need not be in it, and starts from the first file if it is.
void Inputs::share_archive(const std::string& path) {
  const NpzFile& first = archive_at(*first_archive(path));
  bool is_used = false;
  for (Source& source : sources_) {
    if (source.path || (source.is_state && !first.has(source.port.name))) continue;
    source.path = source.is_state ? first.path() : path;
    source.shares_archive = is_used = true;
  }
  if (!is_used) invalid("--input {} feeds nothing, as other flags feed every input", quote(path));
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
  if (const InputFolder* first = first_folder()) pair_by_name(*first, folder);
  source.folder = std::move(folder);
}

// Whoever gives these flags with arrays expects them to be scaled, and would get wrong outputs.
void Inputs::require_pictures() {
  const auto has_file = [](const Source& source) { return source.path.has_value(); };
  const auto has_picture = [](const Source& source) { return source.folder && holds_picture(*source.folder); };
  if (saw_picture_ || std::ranges::any_of(sources_, has_picture)) return;
  if (std::ranges::any_of(sources_, has_file)) refuse_flags_for_arrays();
  note(fmt::format("{} have no effect on random values", kPictureFlags));
}

FrameInputs Inputs::make_frame(size_t file) {
  FrameInputs tensors;
  NamedSizes sizes;
  for (const Source& source : sources_) {
    std::shared_ptr<const Tensor> tensor = source.path ? source.tensor : nullptr;
    if (source.folder) {
      const std::string path = source.folder->path_of(file);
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
    const bool is_text =
        index > 0 && source.port.name.ends_with("#text") && sources_[index - 1].port.name.ends_with("#lengths");
    const dfp::Ints shape =
        is_text ? dfp::Ints{text_size(*tensors[index - 1])} : sizes.shape_of(source.port, source.is_state, assumed);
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
  if (is_npz(path)) return from_array(source, archive_at(path).read(source.port.name, source.shares_archive), path);
  if (source.shares_archive) invalid("{} is no .npz file, so it cannot feed several inputs", quote(path));
  if (is_npy(head)) return from_array(source, read_npy(path), path);
  if (is_picture(head)) return from_picture(source.port, path);
  const std::string kind = dfp::identify_file(head);
  invalid("{} is not a .npy or .npz file or a PNG, JPEG or BMP picture{}{}", quote(path),
          kind.empty() ? "" : ": it is ", kind);
}

NpzFile& Inputs::archive_at(const std::string& path) {
  return archive_ && archive_->path() == path ? *archive_ : archive_.emplace(path);
}

Tensor Inputs::from_array(const Source& source, Tensor tensor, const std::string& path) {
  const Port& port = source.port;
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
  if (port.type == ElementType::kUint8 && has_scale_flags_) {
    note(fmt::format("input {} is uint8, so --mean and --std do not apply", quote(port.name)));
  }
  const Picture picture = read_picture(path);
  if (picture.is_transparent) note(fmt::format("input {} sees transparent pixels over white", quote(port.name)));
  return preprocess(picture, port, picture_);
}

void Inputs::note(std::string message) {
  if (std::find(notes_.begin(), notes_.end(), message) == notes_.end()) notes_.push_back(std::move(message));
}

void refuse_flags_for_arrays() {
  invalid("{} are for pictures, and there is none; an array goes in as it is, so prepare it and leave them out",
          kPictureFlags);
}

void note_random_values(const Inputs& inputs) {
  std::vector<std::string> names = inputs.random_names();
  for (std::string& name : names) name = quote(name);
  if (!names.empty()) note(fmt::format("using seeded random values for {}, as no --input names a file", join(names)));
}

}  // namespace mxflow::tools
