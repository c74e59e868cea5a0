// Checking an ONNX operator on a model of one node.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

std::string declared_type(const Tensor& tensor, Form form, bool is_first) {
  dfp::TensorType type = dfp::TensorType::of(tensor);
  if (form == Form::kOpenSizes) type.shape = dfp::Dims(type.rank());
  if (form == Form::kFirstOfOpenRank && is_first) type.shape.reset();
  return to_string(type);
}

Texts present(Texts texts) {
  std::erase(texts, "");
  return texts;
}

}  // namespace

OnnxModel build(const Case& test, Form form) {
  OnnxModel model(test.opset);
  std::string inputs;
  for (size_t index = 0; index < test.inputs.size(); ++index) {
    const std::string& text = test.inputs[index];
    const std::string name = text.empty() ? "" : fmt::format("x{}", index);
    inputs += (index == 0 ? "" : ",") + name;
    if (text.empty()) continue;
    form == Form::kConstant ? model.constant(name, text)
                            : model.input(name, declared_type(tensors({text})[0], form, index == 0));
  }
  std::string outputs;
  for (size_t index = 0; index < test.outputs.size(); ++index) {
    const std::string name = test.outputs[index].empty() ? "" : fmt::format("y{}", index);
    outputs += (index == 0 ? "" : ",") + name;
    if (!name.empty()) model.output(name);
  }
  return model.node(fmt::format("{} = {}({}) {}", outputs, test.op, inputs, test.attributes));
}

void check(const std::vector<Case>& cases, Rank rank) {
  for (size_t index = 0; index < cases.size(); ++index) {
    const Case& test = cases[index];
    for (const Form form : {Form::kFixed, Form::kConstant, Form::kOpenSizes, Form::kFirstOfOpenRank}) {
      SCOPED_TRACE(fmt::format("case {}: {}-{} {}, form {}", index, test.op, test.opset, test.attributes, int(form)));
      const OnnxModel model = build(test, form);
      if (form == Form::kFirstOfOpenRank && rank == Rank::kNeeded) {
        EXPECT_TRUE(fails_as(ErrorKind::kUnsupported, "the rank of an input is not known", [&] { model.import(); }));
        continue;
      }
      const Texts inputs = form == Form::kConstant ? Texts() : present(test.inputs);
      const Tensors expected = tensors(present(test.outputs));
      EXPECT_NO_THROW(EXPECT_TRUE(near(model.run(inputs), expected, test.tolerance)));
      EXPECT_NO_THROW(EXPECT_TRUE(near(model.run_optimised(inputs), expected, test.tolerance)) << "optimised");
    }
  }
}

void expect_refusal(const Case& test, const std::string& message, ErrorKind kind) {
  EXPECT_TRUE(fails_as(kind, message, [&] { build(test, Form::kFixed).import(); })) << test.op << ": " << message;
}

}  // namespace mxflow::test
