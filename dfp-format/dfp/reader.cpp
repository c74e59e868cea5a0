// Reading a DFP.
#include "dfp-format/dfp/reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"
#include "dfp-format/base/limits.h"
#include "dfp-format/cache/cache.h"
#include "dfp-format/dfp/container.h"
#include "dfp_generated.h"

namespace mxflow::dfp {
namespace {

// Where a DFP's bytes come from.
struct Source {
  std::string name;  // For messages.
  uint64_t size;
  std::function<void(uint64_t offset, std::span<std::byte>)> read;
  std::function<cache::Digest(cache::Cache&)> digest;
};

[[noreturn]] void cut_off(const Source& source, uint64_t needed) {
  invalid("{} is cut off: it has {} bytes of at least {}; copy or compile it again", source.name, source.size, needed);
}

[[noreturn]] void damaged(const Source& source, std::string_view how) {
  invalid("{} is damaged: {}; copy or compile it again", source.name, how);
}

// Another version may have another structure, which must not be taken for damage.
void check_version(const Source& source, std::span<const uint8_t> description) {
  flatbuffers::Verifier verifier(description.data(), description.size());
  if (!verifier.VerifySizePrefixedBuffer<fb::Version>(nullptr)) damaged(source, "its description is malformed");
  const auto& version = *flatbuffers::GetSizePrefixedRoot<fb::Version>(description.data());
  if (version.major_version() != kMajorVersion || version.minor_version() > kMinorVersion) {
    unsupported("{} has format version {}.{}, and this mxflow reads {}.{}; update mxflow, or compile the model again",
                source.name, version.major_version(), version.minor_version(), kMajorVersion, kMinorVersion);
  }
}

// The FlatBuffer with its size prefix, in aligned memory, after its checksum, version and structure are verified.
Tensor read_description(const Source& source) {
  std::string head(std::min<uint64_t>(source.size, kFileHeadSize), '\0');
  source.read(0, std::as_writable_bytes(std::span(head)));
  if (!is_dfp(head)) {
    const std::string kind = identify_file(head);
    if (kind.empty()) invalid("{} is not a DFP{}", source.name, head.size() < 12 ? ", or is cut off" : "");
    invalid("{} is not an mxflow DFP: it is {}", source.name, kind);
  }
  uint32_t prefix = 0;
  std::memcpy(&prefix, head.data(), sizeof prefix);
  const int64_t size = int64_t{prefix} + int64_t{sizeof prefix};
  uint64_t sum = 0;
  if (source.size < size + sizeof sum) cut_off(source, size + sizeof sum);
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE) damaged(source, "its description is too large");

  Tensor description(ElementType::kUint8, Ints{size});
  source.read(0, description.bytes());
  source.read(size, std::as_writable_bytes(std::span(&sum, 1)));
  if (checksum(description.bytes()) != sum) damaged(source, "its description does not match its checksum");
  check_version(source, description.elements<uint8_t>());
  // A table takes 4 bytes at least, so the limit on their number also stops a small file that shares them endlessly.
  flatbuffers::Verifier verifier(description.elements<uint8_t>().data(), size, 2 * ir::kMaxNesting + 10, size / 4);
  if (!fb::VerifySizePrefixedProgramBuffer(verifier)) damaged(source, "its description is malformed");
  return description;
}

class Reader {
 public:
  Reader(std::shared_ptr<const Source> source, const fb::Program& program, uint64_t description_size)
      : source_(std::move(source)),
        start_(segments_start(description_size)),
        allowance_(kLongestSharedString * description_size) {
    if (program.segments() != nullptr && program.segments()->size() > 0) {
      segments_.resize(program.segments()->size());
      std::memcpy(static_cast<void*>(segments_.data()), program.segments()->Data(),
                  segments_.size() * sizeof(fb::Segment));
    }
    uint64_t end = description_size + sizeof(uint64_t);
    for (const fb::Segment& segment : segments_) {
      if (segment.offset() != align_segment(end) - start_ || segment.size() > kMaxElements * sizeof(double)) {
        damaged(*source_, "its segments are out of place");
      }
      end = start_ + segment.offset() + segment.size();
      if (end > kMaxElements * sizeof(double)) damaged(*source_, "its segments are too large");
    }
    if (source_->size < end) cut_off(*source_, end);
    if (source_->size > end) damaged(*source_, fmt::format("{} stray bytes follow its end", source_->size - end));
  }

  Program load(const fb::Program& program) {
    Program loaded{list(program.models())};
    if (const fb::Mapping* mapping = program.mapping()) {
      loaded.mapping = Mapping{mapping->chips(), list(mapping->partitions()), list(mapping->hosts())};
    }
    return loaded;
  }

 private:
  // A FlatBuffer may point at one list from many places, so a small file could otherwise unfold to any size.
  void spend(uint64_t bytes) {
    if (bytes > allowance_) invalid("its description repeats its own parts too often");
    allowance_ -= bytes;
  }

  template <class T>
  std::vector<T> copy_list(const flatbuffers::Vector<T>* stored) {
    if (stored == nullptr || stored->size() == 0) return {};
    spend(stored->size() * sizeof(T));
    // The verifier aligns a vector for its length only, so wider elements may be misaligned.
    std::vector<T> items(stored->size());
    std::memcpy(items.data(), stored->Data(), items.size() * sizeof(T));
    return items;
  }

  std::string load(const flatbuffers::String& text) {
    spend(text.size());
    return text.str();
  }

  Origin load(const fb::Origin& origin) { return {load(*origin.op_type()), load(*origin.name())}; }

  TensorType load(const fb::TensorType& stored) {
    const std::optional<ElementType> element = element_type_numbered(stored.element());
    if (!element) unsupported("unknown element type {}", stored.element());
    TensorType type{*element};
    if (stored.shape() != nullptr) {
      type.shape.emplace();
      for (const int64_t size : copy_list(stored.shape())) {
        type.shape->push_back(size >= 0 ? Dim(size) : size == kUnknownSize ? Dim() : Dim::symbol(kFirstSymbol - size));
      }
    }
    check_type(type);
    return type;
  }

  // An entry of a model's table of values. A constant is defined from the start.
  struct Entry {
    TensorType type;
    ir::Value* value = nullptr;
  };

  Entry load(const fb::Value& stored) {
    Entry entry{load(*stored.type())};
    const TensorType& type = entry.type;
    const auto require_size = [&](uint64_t size) {
      if (!type.is_static() || type.byte_size() != size) invalid("a constant {} has {} bytes", to_string(type), size);
    };
    if (stored.data() != nullptr) {
      require_size(stored.data()->size());
      // Rules read such a constant again for each node.
      if (stored.data()->size() > kLargestInlineConstant)
        invalid("a constant {} must lie in a segment", to_string(type));
      spend(stored.data()->size());
      Tensor tensor(TensorView{type.element, type.sizes(), stored.data()->data()});
      normalize_bools(tensor);
      entry.value = graph_->add_constant(share(std::move(tensor)));
    } else if (stored.segment() != -1) {
      if (static_cast<size_t>(stored.segment()) >= segments_.size()) {
        invalid("segment {} does not exist", stored.segment());
      }
      const fb::Segment segment = segments_[stored.segment()];
      require_size(segment.size());
      entry.value = graph_->add_constant(type, [source = source_, type, segment, start = start_] {
        Tensor tensor(type.element, type.sizes());
        source->read(start + segment.offset(), tensor.bytes());
        if (checksum(tensor.bytes()) != segment.checksum()) damaged(*source, "its weights do not match their checksum");
        normalize_bools(tensor);
        return share(std::move(tensor));
      });
    }
    return entry;
  }

  Attribute load(const fb::Attribute& stored) {
    std::string name = load(*stored.name());
    if (const auto* number = stored.value_as_IntValue()) return {std::move(name), number->value()};
    if (const auto* number = stored.value_as_FloatValue()) return {std::move(name), number->value()};
    if (const auto* ints = stored.value_as_IntsValue()) return {std::move(name), copy_list(ints->values())};
    if (const auto* text = stored.value_as_NameValue()) return {std::move(name), load(*text->value())};
    unsupported("attribute {} has an unknown kind of value", quote(name));
  }

  Entry& entry_of(uint32_t id) {
    if (id >= entries_.size()) invalid("value {} does not exist", id);
    return entries_[id];
  }

  void define(uint32_t id, ir::Value* value) {
    if (std::exchange(entry_of(id).value, value) != nullptr) invalid("value {} is defined twice", id);
  }

  // The verifier sees to its scope.
  ir::Value* use(uint32_t id) {
    if (entry_of(id).value == nullptr) invalid("value {} is used before it is defined", id);
    return entries_[id].value;
  }

  void add_node(const fb::Node& stored, const Op& op, std::span<const Origin> origins, ir::Region& region) {
    ir::Values inputs;
    for (const uint32_t id : copy_list(stored.inputs())) inputs.push_back(id == kAbsentOperand ? nullptr : use(id));
    ir::Regions regions = list(stored.regions());
    const std::vector<uint32_t> outputs = copy_list(stored.outputs());
    Types types;
    for (const uint32_t id : outputs) types.push_back(entry_of(id).type);
    ir::Node* node = region.insert(std::make_unique<ir::Node>(op, inputs, std::move(regions), std::move(types)));
    node->origins.assign(origins.begin(), origins.end());
    for (size_t index = 0; index < outputs.size(); ++index) define(outputs[index], node->output(index));
  }

  void fill(const fb::Region& stored, ir::Region& region) {
    const uint32_t count = stored.nodes() != nullptr ? stored.nodes()->size() : 0;
    nodes_ += count;
    if (nodes_ > kMaxStoredNodes) fail(ErrorKind::kResource, "it has more than {} nodes", kMaxStoredNodes);
    spend(count * sizeof(flatbuffers::uoffset_t));
    for (const uint32_t id : copy_list(stored.arguments())) define(id, region.add_argument(entry_of(id).type));
    for (uint32_t index = 0; index < count; ++index) {
      const fb::Node& node = *stored.nodes()->Get(index);
      const Op op(load(*node.op()), list(node.attributes()));
      const std::vector<Origin> origins = list(node.origins());
      with_context([&] { return describe_node(op, origins); }, [&] { add_node(node, op, origins, region); });
    }
    for (const uint32_t id : copy_list(stored.results())) region.add_result(use(id));
  }

  std::unique_ptr<ir::Region> load(const fb::Region& stored) {
    auto region = std::make_unique<ir::Region>();
    fill(stored, *region);
    return region;
  }

  std::pair<std::string, std::string> load(const fb::Property& property) {
    return {load(*property.key()), load(*property.value())};
  }

  Metadata load(const fb::Metadata& stored) {
    const auto properties = list(stored.properties());
    return {load(*stored.producer()),
            load(*stored.domain()),
            stored.version(),
            load(*stored.description()),
            load(*stored.graph_name()),
            load(*stored.graph_description()),
            {properties.begin(), properties.end()}};
  }

  ir::Tuning load(const fb::Tuning& stored) {
    const auto methods = list(stored.methods());
    return {load(*stored.cpu()), {methods.begin(), methods.end()}};
  }

  static SpatialAxis load(const fb::SpatialAxis& axis) {
    return {axis.input_axis(), axis.stride(),
            axis.field_of_view() != 0 ? std::optional(axis.field_of_view()) : std::nullopt, axis.output_axis(),
            axis.is_padded()};
  }

  Preprocessing load(const fb::Preprocessing& stored) {
    Preprocessing loaded{copy_list(stored.mean()), copy_list(stored.deviation()), stored.bgr()};
    if (stored.fit().has_value()) loaded.fit = static_cast<Preprocessing::Fit>(*stored.fit());
    return loaded;
  }

  ir::DeclaredDimension load(const fb::DeclaredDimension& stored) { return {stored.size(), load(*stored.name())}; }

  ir::DeclaredShape load(const fb::DeclaredShape& stored) { return list(stored.dimensions()); }

  ir::Graph load(const fb::Model& model) {
    ir::Graph graph;
    static_cast<ir::Description&>(graph) = {
        load(*model.name()),
        list(model.symbols()),
        list(model.input_names()),
        list(model.output_names()),
        model.metadata() != nullptr ? load(*model.metadata()) : Metadata(),
        list(model.spatial_axes()),
        model.preprocessing() != nullptr ? std::optional(load(*model.preprocessing())) : std::nullopt,
        list(model.declared_outputs()),
        model.tuning() != nullptr ? load(*model.tuning()) : ir::Tuning()};
    graph_ = &graph;
    entries_ = list(model.values());
    fill(*model.body(), graph.body());
    graph_ = nullptr;
    return graph;
  }

  Partition load(const fb::Partition& stored) {
    Partition partition{stored.model(), load(*stored.graph())};
    spend(stored.placements()->size() * sizeof(fb::Placement));
    for (const fb::Placement* place : *stored.placements()) {
      partition.placements.push_back({place->chip(), place->weight_bits(), place->mac_cores(), place->alu_cores()});
    }
    return partition;
  }

  Host load(const fb::Host& host) {
    return {host.graph() != nullptr ? std::optional(load(*host.graph())) : std::nullopt, list(host.reasons())};
  }

  template <class T>
  auto list(const flatbuffers::Vector<flatbuffers::Offset<T>>* stored)
      -> std::vector<decltype(load(std::declval<const T&>()))> {
    std::vector<decltype(load(std::declval<const T&>()))> items;
    if (stored == nullptr) return items;
    spend(stored->size() * sizeof(flatbuffers::uoffset_t));
    items.reserve(stored->size());
    for (const T* item : *stored) items.push_back(load(*item));
    return items;
  }

  std::shared_ptr<const Source> source_;
  uint64_t start_;
  uint64_t allowance_;  // The bytes that may still be copied out of the description.
  int64_t nodes_ = 0;
  std::vector<fb::Segment> segments_;
  // Of the model at hand.
  ir::Graph* graph_ = nullptr;
  std::vector<Entry> entries_;
};

Program read(Source opened, void (*check)(const Program&)) {
  const auto source = std::make_shared<const Source>(std::move(opened));
  const Tensor description = read_description(*source);
  const fb::Program& stored = *fb::GetSizePrefixedProgram(description.bytes().data());
  Reader reader(source, stored, description.bytes().size());
  Program program;
  with_context([&] { return source->name; }, [&] { check(program = reader.load(stored)); });
  // A file may be overwritten after its description was read.
  program.stored = {source->size, [source, described = checksum(description.bytes())](cache::Cache& cache) {
                      const cache::Digest digest = source->digest(cache);
                      return digest.empty() ? "" : fmt::format("{} {}", digest, described);
                    }};
  return program;
}

// The source keeps `owner`.
Source in_memory(std::string name, std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner) {
  return {std::move(name), bytes.size(),
          [bytes, owner](uint64_t offset, std::span<std::byte> part) {
            std::ranges::copy(bytes.subspan(offset, part.size()), part.begin());
          },
          [bytes](cache::Cache& cache) { return cache.digester().add(bytes).digest(); }};
}

Source in_memory(std::string name, std::vector<std::byte> bytes) {
  const auto all = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return in_memory(std::move(name), *all, all);
}

}  // namespace

Program read_file(const std::string& path) {
  const auto file = std::make_shared<const InputFile>(path);
  return read({quote(path), file->size(), [file](uint64_t offset, auto bytes) { file->read(offset, bytes); },
               [file](cache::Cache& cache) { return cache.digest_of(file->descriptor()); }},
              verify);
}

Program read_bytes(std::vector<std::byte> bytes) { return read(in_memory("the program", std::move(bytes)), verify); }

Program read_borrowed(std::span<const std::byte> bytes) {
  return read(in_memory("the program", bytes, nullptr), verify);
}

Mapping read_partitions(std::vector<std::byte> bytes) {
  return *read(in_memory("the image", std::move(bytes)), [](const Program& program) {
            if (!program.mapping) invalid("it holds no partition");
            verify_partitions(*program.mapping);
          }).mapping;
}

}  // namespace mxflow::dfp
