// Changing one field of an ONNX model, through protobuf's reflection.
#include <onnx/onnx_pb.h>

#include "compiler/importer/operator_table.h"
#include "dfp-format/core/elements.h"
#include "tests/fuzz/mutation.h"

namespace mxflow::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// A field that is set, and the element of it if it is a list.
struct Place {
  Message* message;
  const FieldDescriptor* field;
  int index;

  const google::protobuf::Reflection& access() const { return *message->GetReflection(); }
  Message* child() const {
    return field->is_repeated() ? access().MutableRepeatedMessage(message, field, index)
                                : access().MutableMessage(message, field);
  }
  std::string text() const {
    return field->is_repeated() ? access().GetRepeatedString(*message, field, index)
                                : access().GetString(*message, field);
  }
};

void list_places(Message& message, Random& random, std::vector<Place>& places) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
      // A long list of numbers must not outweigh the rest.
      for (int taken = 0; taken < std::min(count, 3); ++taken)
        places.push_back({&message, field, static_cast<int>(random() % count)});
      continue;
    }
    for (int index = 0; index < count; ++index) {
      Message* child = places.emplace_back(Place{&message, field, index}).child();
      list_places(*child, random, places);
    }
  }
}

std::string other_text(const Place& place, const std::vector<Place>& places, Random& random) {
  std::string text = place.text();
  if (place.field->name() == "op_type") {
    const auto& operators = importer::all_operators();
    const std::string_view name =
        std::next(operators.begin(), static_cast<ptrdiff_t>(random() % operators.size()))->first;
    return std::string(name.substr(name.rfind('.') + 1));
  }
  if (place.field->name() == "raw_data" && text.size() >= sizeof(int64_t)) {
    const int64_t number = other_integer(1, random);
    std::memcpy(&text[random() % (text.size() / sizeof number) * sizeof number], &number, sizeof number);
    return text;
  }
  const Place& other = places[random() % places.size()];
  return other.field->cpp_type() == FieldDescriptor::CPPTYPE_STRING ? other.text() : "";
}

void change_list(const Place& place, Random& random) {
  const auto& [message, field, index] = place;
  const auto& access = place.access();
  const int last = access.FieldSize(*message, field) - 1;
  if (random() % 2 == 0) {
    access.SwapElements(message, field, index, last);
    if (random() % 2 == 0) access.RemoveLast(message, field);
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    access.AddMessage(message, field)->CopyFrom(*place.child());
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    access.AddString(message, field, place.text());
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
    access.AddInt64(message, field, other_integer(1, random));
  }
}

void change(const Place& place, const std::vector<Place>& places, Random& random) {
  const auto& [message, field, index] = place;
  const auto& access = place.access();
  const bool is_list = field->is_repeated();
  if (is_list && random() % 3 == 0) return change_list(place, random);
  const auto small = static_cast<int32_t>(random() % 24);
  const auto number = static_cast<float>(other_float(2, random));
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT64: {
      const int64_t old = is_list ? access.GetRepeatedInt64(*message, field, index) : access.GetInt64(*message, field);
      const int64_t other = field->name() == "version" ? 6 + small : other_integer(old, random);
      return is_list ? access.SetRepeatedInt64(message, field, index, other) : access.SetInt64(message, field, other);
    }
    case FieldDescriptor::CPPTYPE_INT32:
      return is_list ? access.SetRepeatedInt32(message, field, index, static_cast<int32_t>(other_integer(1, random)))
                     : access.SetInt32(message, field, small);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return is_list ? access.SetRepeatedFloat(message, field, index, number) : access.SetFloat(message, field, number);
    case FieldDescriptor::CPPTYPE_STRING: {
      std::string text = other_text(place, places, random);
      return is_list ? access.SetRepeatedString(message, field, index, std::move(text))
                     : access.SetString(message, field, std::move(text));
    }
    default:
      if (is_list) return change_list(place, random);
      if (random() % 2 == 0) access.ClearField(message, field);
  }
}

// Otherwise nearly every change of a constant's shape would end at the count of its elements.
void refill(onnx::TensorProto& tensor) {
  int64_t count = 1;
  for (const int64_t size : tensor.dims()) count = size < 0 || size > 4096 || count > 4096 ? 4097 : count * size;
  if (count > 4096) return;
  if (tensor.float_data_size() > 0) tensor.mutable_float_data()->Resize(static_cast<int>(count), 1);
  if (tensor.int32_data_size() > 0) tensor.mutable_int32_data()->Resize(static_cast<int>(count), 1);
  if (tensor.int64_data_size() > 0) tensor.mutable_int64_data()->Resize(static_cast<int>(count), 1);
  if (const auto type = dfp::element_type_numbered(tensor.data_type()); type && tensor.has_raw_data()) {
    tensor.mutable_raw_data()->resize(count * dfp::size_of(*type));
  }
}

}  // namespace

bool mutate_onnx(std::string& file, Random& random) {
  onnx::ModelProto model;
  std::vector<Place> places;
  if (model.ParseFromString(file)) list_places(model, random, places);
  if (places.empty()) return false;
  const Place place = places[random() % places.size()];
  change(place, places, random);
  if (place.message->GetDescriptor() == onnx::TensorProto::descriptor())
    refill(*static_cast<onnx::TensorProto*>(place.message));
  file = model.SerializeAsString();
  return true;
}

}  // namespace mxflow::fuzz
