// Programs and their models, for C.
#include "runtime/c-api/handles.h"

using namespace mxflow;
using namespace mxflow::c_api;

namespace {

void copy_port(const std::vector<mxflow_port>& ports, size_t index, mxflow_port* port) {
  if (index >= ports.size()) invalid("there is no port {}: the model has {}", index, ports.size());
  mxflow_port found = ports[index];
  found.struct_size = required(port, "port").struct_size;
  std::memcpy(port, &found, known_size(found.struct_size, kFirstSize<mxflow_port>, sizeof found));
}

}  // namespace

mxflow_model::mxflow_model(const ModelInfo& source) : info(source) {
  const auto convert = [&](const Port& port) -> mxflow_port {
    std::vector<int64_t>& shape = shapes.emplace_back();
    std::vector<const char*>& names = dimension_names.emplace_back();
    for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
      shape.push_back((*port.shape)[axis].size.value_or(-1));
      names.push_back((*port.shape)[axis].name.c_str());
    }
    return {sizeof(mxflow_port),
            port.name.c_str(),
            static_cast<int32_t>(port.type),
            port.shape ? static_cast<int32_t>(shape.size()) : -1,
            shape.data(),
            names.data()};
  };
  for (const Port& port : info.inputs) inputs.push_back(convert(port));
  for (const Port& port : info.outputs) outputs.push_back(convert(port));
}

mxflow_program::mxflow_program(const Program& loaded) : program(loaded) {
  for (const ModelInfo& model : program.models()) models.emplace_back(model);
}

mxflow_status mxflow_program_load(const char* path, mxflow_program** program) {
  return create(program, "program",
                [&] { return std::make_unique<mxflow_program>(Program::load(&required(path, "path"))); });
}

mxflow_status mxflow_program_load_memory(const void* bytes, size_t size, mxflow_program** program) {
  return create(program, "program", [&] {
    const std::byte* first = &required(static_cast<const std::byte*>(bytes), "bytes");
    return std::make_unique<mxflow_program>(Program::from_bytes({first, first + size}));
  });
}

void mxflow_program_free(mxflow_program* program) { delete program; }

size_t mxflow_program_model_count(const mxflow_program* program) {
  return program != nullptr ? program->models.size() : 0;
}

mxflow_status mxflow_program_model(const mxflow_program* program, size_t index, const mxflow_model** model) {
  return guard([&] {
    required(model, "model") = nullptr;
    const auto& models = required(program, "program").models;
    if (index >= models.size()) invalid("there is no model {}: the program holds {}", index, models.size());
    *model = &models[index];
  });
}

const char* mxflow_model_name(const mxflow_model* model) { return model != nullptr ? model->info.name.c_str() : ""; }
size_t mxflow_model_input_count(const mxflow_model* model) { return model != nullptr ? model->inputs.size() : 0; }
size_t mxflow_model_output_count(const mxflow_model* model) { return model != nullptr ? model->outputs.size() : 0; }

mxflow_status mxflow_model_input(const mxflow_model* model, size_t index, mxflow_port* port) {
  return guard([&] { copy_port(required(model, "model").inputs, index, port); });
}

mxflow_status mxflow_model_output(const mxflow_model* model, size_t index, mxflow_port* port) {
  return guard([&] { copy_port(required(model, "model").outputs, index, port); });
}
