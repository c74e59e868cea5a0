// Making a model's inputs from files and from random values.
#include "tools/mxrun/inputs.h"

#include <sys/stat.h>

#include <cmath>
#include <map>
#include <random>

#include "dfp-format/file.h"
#include "dfp-format/file_kind.h"
#include "dfp-format/tensor_type.h"
#include "runtime/ports.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/mxrun/npy.h"

namespace mxflow::tools {
namespace {

using Values = std::vector<std::optional<std::string>>;            // Of one flag, for each port.
using NamedSizes = std::map<std::string, std::optional<int64_t>>;  // Of open dimensions.

bool exists(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0;
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string list_inputs(const std::vector<Port>& ports) {
  if (ports.empty()) return "it has no inputs";
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(quote(port.name));
  return (ports.size() == 1 ? "its input is " : "its inputs are ") + join(names);
}

// Splits "NAME=VALUE" into a port's index and the value. Both may hold '=', so the ports' names decide: the longest
// that fits, though a reading that gives an existing file comes first.
std::pair<size_t, std::string> match(const std::vector<Port>& ports, const std::string& argument, bool is_file) {
  std::optional<std::pair<size_t, std::string>> best;
  std::pair<bool, size_t> best_rank;
  const auto consider = [&](size_t index, size_t skipped) {
    std::string value = argument.substr(skipped);
    const std::pair rank{is_file && exists(value), skipped};
    if (best && rank <= best_rank) return;
    best = {index, std::move(value)};
    best_rank = rank;
  };
  for (size_t index = 0; index < ports.size(); ++index) {
    if (argument.starts_with(ports[index].name + '=')) consider(index, ports[index].name.size() + 1);
  }
  const size_t equals = argument.find('=');
  if (ports.size() == 1 && (equals == std::string::npos || (is_file && exists(argument)))) consider(0, 0);
  if (best) return *best;
  if (equals == std::string::npos) invalid("put NAME= in front to choose the model's input; {}", list_inputs(ports));
  invalid("the model has no input named {}; {}", quote(argument.substr(0, equals)), list_inputs(ports));
}

Values assign(const std::vector<Port>& ports, const std::vector<std::string>& arguments, std::string_view flag) {
  Values values(ports.size());
  for (const std::string& argument : arguments) {
    auto [index, value] = with_context([&] { return fmt::format("{} {}", flag, quote(argument)); },
                                       [&] { return match(ports, argument, flag == "--input"); });
    if (values[index]) throw UsageError(fmt::format("{} is given twice for {}", flag, quote(ports[index].name)));
    values[index] = std::move(value);
  }
  return values;
}

// The port with the sizes in `text`, such as "1,3,?,?" or "1x3x224x224".
Port pin(Port port, const std::string& text) {
  const std::vector<std::string> words = split(text, ",x");
  std::vector<Dimension> shape = port.shape.value_or(std::vector<Dimension>(words.size()));
  bool fits = shape.size() == words.size();
  for (size_t axis = 0; axis < words.size(); ++axis) {
    if (words[axis] == "?") continue;
    const std::optional<int64_t> size = parse_integer(words[axis]);
    if (!size || *size < 0) {
      throw UsageError(fmt::format("--input-shape: {} is not a shape such as 1,3,224,224", quote(text)));
    }
    fits = fits && shape[axis].size.value_or(*size) == *size;
    if (fits) shape[axis].size = size;
  }
  if (!fits) {
    invalid("--input-shape {} does not fit input {}, which is {}", text, quote(port.name), describe_type(port));
  }
  port.shape = std::move(shape);
  return port;
}

Tensor convert_floats(const Tensor& source, ElementType type) {
  const std::vector<double> values = dfp::to_doubles(source.view());
  Tensor result = dfp::tensor_from_doubles(type, source.shape(), values);
  const std::vector<double> kept = dfp::to_doubles(result.view());
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isinf(kept[i]) != std::isinf(values[i])) invalid("the value {} does not fit {}", values[i], name_of(type));
  }
  return result;
}

Tensor convert_integers(const Tensor& source, ElementType type) {
  const dfp::Ints values = dfp::to_ints(source.view());
  Tensor result = dfp::tensor_from_ints(type, source.shape(), values);
  const dfp::Ints kept = dfp::to_ints(result.view());
  // As int64, the upper half of uint64 reads as negative.
  const bool from_uint64 = source.type() == ElementType::kUint64;
  const bool sign_changes = from_uint64 || type == ElementType::kUint64;
  for (size_t i = 0; i < values.size(); ++i) {
    if (kept[i] == values[i] && (values[i] >= 0 || !sign_changes)) continue;
    invalid("the value {} does not fit {}",
            from_uint64 ? std::to_string(static_cast<uint64_t>(values[i])) : std::to_string(values[i]), name_of(type));
  }
  return result;
}

// Makes only the conversions that NumPy's defaults and its lack of bfloat16 call for.
Tensor convert(const Tensor& source, ElementType type) {
  const ElementType from = source.type();
  if (dfp::is_integer(from) && dfp::is_integer(type)) return convert_integers(source, type);
  if ((from == ElementType::kFloat64 && type == ElementType::kFloat32) ||
      (from == ElementType::kFloat32 && type == ElementType::kBfloat16)) {
    return convert_floats(source, type);
  }
  invalid("it holds {}, and the model takes {}", name_of(from), name_of(type));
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

class InputMaker {
 public:
  InputMaker(const std::vector<Port>& ports, const InputOptions& options)
      : ports_(ports),
        picture_(options.picture),
        files_(assign(ports, options.files, "--input")),
        shapes_(assign(ports, options.shapes, "--input-shape")) {}

  Inputs make() && {
    inputs_.tensors.resize(ports_.size());
    inputs_.paths.resize(ports_.size());
    for (size_t index = 0; index < ports_.size(); ++index) {
      if (shapes_[index]) ports_[index] = pin(ports_[index], *shapes_[index]);
      if (files_[index]) {
        inputs_.paths[index] = *files_[index];
        inputs_.tensors[index] =
            with_context([&] { return "input " + quote(ports_[index].name); }, [&] { return read(index); });
      }
      learn_sizes(index);
    }
    for (size_t index = 0; index < ports_.size(); ++index) {
      if (!files_[index]) inputs_.tensors[index] = random_tensor(ports_[index].type, random_shape(index), index + 1);
    }
    if (!saw_picture_ && (is_scaled() || picture_.bgr || picture_.fit != Fit::kStretch)) {
      inputs_.notes.emplace_back("--mean, --std, --bgr and --resize have no effect, as no input is a picture");
    }
    return std::move(inputs_);
  }

 private:
  bool is_scaled() const { return !picture_.mean.empty() || !picture_.deviation.empty(); }

  Tensor read(size_t index) {
    const std::string& path = *files_[index];
    if (is_folder(path)) unsupported("{} is a folder; give one .npy file or picture", quote(path));
    const std::string head = dfp::InputFile(path).head(dfp::kFileHeadSize);
    if (is_npy(head)) return from_npy(ports_[index], path, shapes_[index]);
    if (is_picture(head)) return from_picture(ports_[index], path);
    const std::string kind = dfp::identify_file(head);
    invalid("{} is not a .npy file or a PNG, JPEG or BMP picture{}{}", quote(path), kind.empty() ? "" : ": it is ",
            kind);
  }

  Tensor from_npy(const Port& port, const std::string& path, const std::optional<std::string>& shape) {
    Tensor tensor = read_npy(path);
    if (shape && !runtime::fits(port, tensor.shape())) {
      invalid("{} has shape {}, and --input-shape says {}", quote(path), dfp::to_string(tensor.shape()), *shape);
    }
    if (tensor.type() == port.type) return tensor;
    inputs_.notes.push_back(fmt::format("converted {} from {} to {} for input {}", quote(path), name_of(tensor.type()),
                                        name_of(port.type), quote(port.name)));
    return with_context([&] { return quote(path); }, [&] { return convert(tensor, port.type); });
  }

  Tensor from_picture(const Port& port, const std::string& path) {
    saw_picture_ = true;
    if (port.type == ElementType::kUint8 && is_scaled()) {
      inputs_.notes.push_back(fmt::format("input {} is uint8, so --mean and --std do not apply", quote(port.name)));
    }
    const auto are_fractions = [](const std::vector<double>& values) {
      return !values.empty() &&
             std::all_of(values.begin(), values.end(), [](double value) { return value > 0 && value < 1; });
    };
    if (are_fractions(picture_.mean) && (picture_.deviation.empty() || are_fractions(picture_.deviation))) {
      inputs_.notes.emplace_back(
          "--mean and --std apply to pixels of 0 to 255; multiply values meant for 0 to 1 by 255");
    }
    return preprocess(read_picture(path), port, picture_);
  }

  // Remembers the sizes that a file or --input-shape gave to named dimensions, which random inputs may share.
  void learn_sizes(size_t index) {
    if (!ports_[index].shape) return;
    const std::vector<Dimension>& shape = *ports_[index].shape;
    const dfp::Ints& actual = inputs_.tensors[index].shape();
    const bool from_file = files_[index] && actual.size() == shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<int64_t> size = from_file ? actual[axis] : shape[axis].size;
      if (!size || shape[axis].name.empty()) continue;
      // A name that has had two sizes, as "?" may, stands for neither.
      std::optional<int64_t>& known = named_sizes_.try_emplace(shape[axis].name, size).first->second;
      if (known != size) known.reset();
    }
  }

  dfp::Ints random_shape(size_t index) const {
    const Port& port = ports_[index];
    const auto open = [&](std::string_view what) {
      invalid("input {} is {}: give its open {} with --input-shape {}, or a file with --input", quote(port.name),
              describe_type(port), what, quote(port.name + "=SIZE,SIZE,..."));
    };
    if (!port.shape) open("shape");
    dfp::Ints shape;
    for (const Dimension& dimension : *port.shape) {
      const auto named = named_sizes_.find(dimension.name);
      const std::optional<int64_t> size =
          dimension.size || named == named_sizes_.end() ? dimension.size : named->second;
      if (!size && !shape.empty()) open("dimensions");
      shape.push_back(size.value_or(1));
    }
    return shape;
  }

  std::vector<Port> ports_;
  PictureOptions picture_;
  Values files_;
  Values shapes_;
  NamedSizes named_sizes_;
  bool saw_picture_ = false;
  Inputs inputs_;
};

}  // namespace

Inputs make_inputs(const std::vector<Port>& ports, const InputOptions& options) {
  return InputMaker(ports, options).make();
}

}  // namespace mxflow::tools
