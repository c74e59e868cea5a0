// The ONNX operators that the importer knows. Each family lists its own at the end of its file in operators/.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mxflow::importer {

class NodeContext;

// The versions of the standard operator set whose definitions the importers follow.
inline constexpr int64_t kOldestOpset = 1;
inline constexpr int64_t kNewestOpset = 27;

struct OnnxOperator {
  std::string_view name;  // With its domain in front if that is not the standard one, as in "com.microsoft.Gelu".
  void (*import)(NodeContext&);
  int64_t first_opset = 1;
  std::string_view limits;  // What is refused, for the table in the docs.
};
using OnnxOperators = std::vector<OnnxOperator>;

// The standard operators' domain is spelt "" or "ai.onnx".
bool is_standard_domain(std::string_view domain);

// Every operator, by name.
const std::map<std::string_view, OnnxOperator>& all_operators();

// The name as the table has it.
std::string qualified_name(std::string_view domain, std::string_view name);

// Null if there is no importer for it.
const OnnxOperator* find_operator(std::string_view domain, std::string_view name);

OnnxOperators activation_operators();
OnnxOperators attention_operators();
OnnxOperators cast_operators();
OnnxOperators constant_operators();
OnnxOperators control_operators();
OnnxOperators convolution_operators();
OnnxOperators einsum_operators();
OnnxOperators elementwise_operators();
OnnxOperators experimental_operators();
OnnxOperators gate_operators();
OnnxOperators image_decoder_operators();
OnnxOperators indexing_operators();
OnnxOperators integer_product_operators();
OnnxOperators linear_attention_operators();
OnnxOperators linear_operators();
OnnxOperators logic_operators();
OnnxOperators loss_operators();
OnnxOperators microsoft_attention_operators();
OnnxOperators mixture_of_experts_operators();
OnnxOperators ml_encoder_operators();
OnnxOperators ml_feature_operators();
OnnxOperators ml_linear_operators();
OnnxOperators ml_tree_operators();
OnnxOperators movement_operators();
OnnxOperators nchwc_operators();
OnnxOperators normalization_operators();
OnnxOperators optimizer_operators();
OnnxOperators ordering_operators();
OnnxOperators packed_weight_operators();
OnnxOperators pooling_operators();
OnnxOperators qlinear_operators();
OnnxOperators quantization_operators();
OnnxOperators random_operators();
OnnxOperators recurrent_operators();
OnnxOperators reduction_operators();
OnnxOperators resize_operators();
OnnxOperators rotary_embedding_operators();
OnnxOperators sampling_operators();
OnnxOperators sequence_operators();
OnnxOperators shape_operators();
OnnxOperators signal_operators();
OnnxOperators text_operators();
OnnxOperators tf_idf_operators();
OnnxOperators token_operators();

}  // namespace mxflow::importer
