// Writing models as a DFP.
#include "dfp-format/dfp/writer.h"

#include <array>
#include <unordered_map>

#include "dfp-format/base/file.h"
#include "dfp-format/dfp/container.h"
#include "dfp_generated.h"
#include "mxflow/version.h"

namespace mxflow::dfp {
namespace {

using flatbuffers::Offset;
using Sink = std::function<void(std::span<const std::byte>)>;

// Every child is built in a statement of its own: the order of a call's arguments varies between compilers, and the
// bytes would vary with it.
class Writer {
 public:
  explicit Writer(const Program& program) {
    const auto models = list(program.models);
    const auto mapping = program.mapping ? store(*program.mapping) : 0;
    const auto producer = builder_.CreateString("mxflow " + std::string(version()));
    const auto segments = builder_.CreateVectorOfStructs(segments_);
    fb::FinishSizePrefixedProgramBuffer(
        builder_, fb::CreateProgram(builder_, kMajorVersion, kMinorVersion, producer, models, segments, mapping));
  }

  uint64_t write_to(const Sink& sink) const {
    uint64_t position = 0;
    const auto put = [&](std::span<const std::byte> bytes) {
      sink(bytes);
      position += bytes.size();
    };
    const auto description = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    const uint64_t sum = checksum(description);
    put(description);
    put(std::as_bytes(std::span(&sum, 1)));
    for (const TensorPtr& tensor : tensors_) {
      static constexpr std::array<std::byte, align_segment(1)> kZeros{};
      put(std::span(kZeros).first(align_segment(position) - position));
      put(tensor->bytes());
    }
    return position;
  }

 private:
  Offset<flatbuffers::String> store(const std::string& text) {
    return text.size() <= kLongestSharedString ? builder_.CreateSharedString(text) : builder_.CreateString(text);
  }

  Offset<fb::TensorType> store(const TensorType& type) {
    Offset<flatbuffers::Vector<int64_t>> shape;
    if (type.has_rank()) {
      Ints sizes;
      for (const Dim dim : *type.shape) {
        sizes.push_back(dim.is_symbol()   ? kFirstSymbol - dim.symbol_id()
                        : dim.is_number() ? dim.number()
                                          : kUnknownSize);
      }
      shape = builder_.CreateVector(sizes);
    }
    return fb::CreateTensorType(builder_, static_cast<uint8_t>(type.element), shape);
  }

  Offset<fb::Value> store(const ir::Value* value) {
    const auto type = store(value->type());
    if (!value->is_constant()) return fb::CreateValue(builder_, type);
    const TensorPtr tensor = value->load();
    const std::span<const std::byte> bytes = tensor->bytes();
    if (bytes.size() <= kLargestInlineConstant) {
      return fb::CreateValue(builder_, type, builder_.CreateVector(tensor->elements<uint8_t>().data(), bytes.size()));
    }
    const auto [entry, is_new] = segment_of_.try_emplace(tensor.get(), segments_.size());
    if (is_new) {
      const uint64_t end = segments_.empty() ? 0 : segments_.back().offset() + segments_.back().size();
      segments_.emplace_back(align_segment(end), bytes.size(), checksum(bytes));
      tensors_.push_back(tensor);
    }
    return fb::CreateValue(builder_, type, 0, entry->second);
  }

  Offset<fb::Attribute> store(const Attribute& attribute) {
    const auto name = store(attribute.name);
    const auto with = [&]<class T>(Offset<T> value) {
      return fb::CreateAttribute(builder_, name, fb::AttributeValueTraits<T>::enum_value, value.Union());
    };
    if (const auto* number = std::get_if<int64_t>(&attribute.value)) return with(fb::CreateIntValue(builder_, *number));
    if (const auto* ints = std::get_if<Ints>(&attribute.value)) return with(fb::CreateIntsValueDirect(builder_, ints));
    if (const auto* text = std::get_if<std::string>(&attribute.value)) {
      return with(fb::CreateNameValue(builder_, store(*text)));
    }
    builder_.ForceDefaults(true);  // Or -0 would be dropped as equal to the default.
    const auto number = fb::CreateFloatValue(builder_, std::get<float>(attribute.value));
    builder_.ForceDefaults(false);
    return with(number);
  }

  Offset<fb::Origin> store(const Origin& origin) {
    const auto op_type = store(origin.op_type);
    return fb::CreateOrigin(builder_, op_type, store(origin.name));
  }

  // Values are numbered in the order in which they are first met, so that the same graph gives the same bytes.
  Offset<flatbuffers::Vector<uint32_t>> store_numbers(const ir::Values& values) {
    std::vector<uint32_t> numbers(values.size(), kAbsentOperand);
    for (size_t index = 0; index < values.size(); ++index) {
      if (values[index] == nullptr) continue;
      const auto [entry, is_new] = number_of_.try_emplace(values[index], numbered_.size());
      if (is_new) numbered_.push_back(values[index]);
      numbers[index] = entry->second;
    }
    return builder_.CreateVector(numbers);
  }

  Offset<fb::Node> store(const ir::Node& node) {
    const auto op = store(std::string(node.op().name()));
    const auto attributes = list(node.op().attributes());
    const auto inputs = store_numbers(node.inputs());
    const auto regions = list(node.regions());
    const auto outputs = store_numbers(node.outputs());
    return fb::CreateNode(builder_, op, attributes, inputs, outputs, regions, list(node.origins));
  }

  Offset<fb::Region> store(const ir::Region& region) {
    nodes_ += std::ssize(region.nodes());
    if (nodes_ > kMaxStoredNodes)
      fail(ErrorKind::kResource, "the program would have more than {} nodes", kMaxStoredNodes);
    const auto arguments = store_numbers(region.arguments());
    const auto nodes = list(region.nodes());
    return fb::CreateRegion(builder_, arguments, nodes, store_numbers(region.results()));
  }

  Offset<fb::Region> store(const std::unique_ptr<ir::Region>& region) { return store(*region); }

  std::vector<Offset<fb::Property>> store(const std::map<std::string, std::string>& table) {
    std::vector<Offset<fb::Property>> properties;
    for (const auto& [key, value] : table) {
      const auto stored_key = store(key);
      properties.push_back(fb::CreateProperty(builder_, stored_key, store(value)));
    }
    return properties;
  }

  Offset<fb::Tuning> store(const ir::Tuning& tuning) {
    if (tuning.methods.empty()) return {};
    const auto cpu = store(tuning.cpu);
    return fb::CreateTuning(builder_, cpu, builder_.CreateVector(store(tuning.methods)));
  }

  Offset<fb::Metadata> store(const Metadata& metadata) {
    if (metadata == Metadata()) return {};
    const auto properties = store(metadata.properties);
    const std::array texts{store(metadata.producer), store(metadata.domain), store(metadata.description),
                           store(metadata.graph_name), store(metadata.graph_description)};
    return fb::CreateMetadata(builder_, texts[0], texts[1], metadata.version, texts[2], texts[3], texts[4],
                              builder_.CreateVector(properties));
  }

  Offset<fb::SpatialAxis> store(const SpatialAxis& axis) {
    return fb::CreateSpatialAxis(builder_, axis.input_axis, axis.stride, axis.field_of_view.value_or(0),
                                 axis.output_axis, axis.is_padded);
  }

  Offset<fb::Preprocessing> store(const Preprocessing& pictures) {
    flatbuffers::Optional<fb::Fit> fit;
    if (pictures.fit) fit = static_cast<fb::Fit>(*pictures.fit);
    return fb::CreatePreprocessingDirect(builder_, &pictures.mean, &pictures.deviation, pictures.bgr, fit);
  }

  Offset<fb::DeclaredDimension> store(const ir::DeclaredDimension& dimension) {
    return fb::CreateDeclaredDimension(builder_, dimension.size, store(dimension.name));
  }

  Offset<fb::DeclaredShape> store(const ir::DeclaredShape& shape) {
    return fb::CreateDeclaredShape(builder_, list(shape));
  }

  Offset<fb::Model> store(const ir::Graph& model) {
    const auto name = store(model.name);
    const auto symbols = list(model.symbols);
    numbered_.clear();
    number_of_.clear();
    const auto body = store(model.body());
    const auto values = list(numbered_);
    const auto inputs = list(model.input_names);
    const auto outputs = list(model.output_names);
    const auto metadata = store(model.metadata);
    const auto spatial_axes = list(model.spatial_axes);
    const auto preprocessing = model.preprocessing ? store(*model.preprocessing) : 0;
    const auto declared_outputs = model.declared_outputs.empty() ? 0 : list(model.declared_outputs);
    const auto tuning = store(model.tuning);
    return fb::CreateModel(builder_, name, symbols, values, body, inputs, outputs, metadata, spatial_axes,
                           preprocessing, declared_outputs, tuning);
  }

  Offset<fb::Partition> store(const Partition& partition) {
    const auto graph = store(partition.graph);
    std::vector<fb::Placement> placements;
    placements.reserve(partition.placements.size());
    for (const Placement& place : partition.placements) {
      placements.emplace_back(place.chip, place.weight_bits, place.mac_cores, place.alu_cores);
    }
    return fb::CreatePartitionDirect(builder_, partition.model, graph, &placements);
  }

  Offset<fb::Host> store(const Host& host) {
    const auto graph = host.graph ? store(*host.graph) : 0;
    return fb::CreateHost(builder_, graph, list(host.reasons));
  }

  Offset<fb::Mapping> store(const Mapping& mapping) {
    const auto partitions = list(mapping.partitions);
    return fb::CreateMapping(builder_, mapping.chips, partitions, list(mapping.hosts));
  }

  template <class Range>
  auto list(const Range& items) -> Offset<flatbuffers::Vector<decltype(store(*items.begin()))>> {
    std::vector<decltype(store(*items.begin()))> stored;
    stored.reserve(items.size());
    for (const auto& item : items) {
      stored.push_back(store(item));
      if (builder_.GetSize() > FLATBUFFERS_MAX_BUFFER_SIZE / 2) fail(ErrorKind::kResource, "the graph is too large");
    }
    return builder_.CreateVector(stored);
  }

  flatbuffers::FlatBufferBuilder builder_;
  int64_t nodes_ = 0;
  std::vector<fb::Segment> segments_;
  std::vector<TensorPtr> tensors_;                         // One for each segment.
  std::unordered_map<const Tensor*, int32_t> segment_of_;  // Graphs that share a constant share its segment.
  // The values of the model at hand.
  std::vector<const ir::Value*> numbered_;
  std::unordered_map<const ir::Value*, uint32_t> number_of_;
};

}  // namespace

uint64_t write_file(const Program& program, const std::string& path) {
  const Writer writer(program);
  OutputFile file(path);
  const uint64_t size = writer.write_to([&](std::span<const std::byte> bytes) { file.write(bytes); });
  file.commit();
  return size;
}

void write_to(const Program& program, const Sink& sink) { Writer(program).write_to(sink); }

void write_into(const Program& program, const std::function<std::span<std::byte>(size_t)>& allocate) {
  const Writer writer(program);
  const uint64_t size = writer.write_to([](std::span<const std::byte> /*bytes*/) {});
  const std::span<std::byte> memory = allocate(size);
  if (memory.size() < size) invalid("the program takes {} bytes, but its buffer has {}", size, memory.size());
  auto next = memory.begin();
  writer.write_to([&](std::span<const std::byte> bytes) { next = std::copy(bytes.begin(), bytes.end(), next); });
}

std::vector<std::byte> write_bytes(const Program& program) {
  std::vector<std::byte> all;
  write_into(program, [&](size_t size) {
    all.resize(size);
    return std::span(all);
  });
  return all;
}

}  // namespace mxflow::dfp
