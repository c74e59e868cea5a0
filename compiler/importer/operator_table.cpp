// Finding an ONNX operator's importer by name.
#include "compiler/importer/operator_table.h"

#include <map>
#include "dfp-format/base/fail.h"

namespace mxflow::importer {

bool is_standard_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

const std::map<std::string_view, OnnxOperator>& all_operators() {
  static const auto table = [] {
    std::map<std::string_view, OnnxOperator> all;
    for (const auto family : {activation_operators,
                              attention_operators,
                              cast_operators,
                              constant_operators,
                              control_operators,
                              convolution_operators,
                              einsum_operators,
                              elementwise_operators,
                              experimental_operators,
                              gate_operators,
                              image_decoder_operators,
                              indexing_operators,
                              integer_product_operators,
                              linear_attention_operators,
                              linear_operators,
                              logic_operators,
                              loss_operators,
                              microsoft_attention_operators,
                              mixture_of_experts_operators,
                              ml_encoder_operators,
                              ml_feature_operators,
                              ml_linear_operators,
                              ml_tree_operators,
                              movement_operators,
                              nchwc_operators,
                              normalization_operators,
                              optimizer_operators,
                              ordering_operators,
                              packed_weight_operators,
                              pooling_operators,
                              qlinear_operators,
                              quantization_operators,
                              random_operators,
                              recurrent_operators,
                              reduction_operators,
                              resize_operators,
                              rotary_embedding_operators,
                              sampling_operators,
                              sequence_operators,
                              shape_operators,
                              signal_operators,
                              text_operators,
                              tf_idf_operators,
                              token_operators}) {
      for (const OnnxOperator& entry : family()) {
        if (!all.emplace(entry.name, entry).second) fail(ErrorKind::kInternal, "{} has two importers", entry.name);
      }
    }
    return all;
  }();
  return table;
}

std::string qualified_name(std::string_view domain, std::string_view name) {
  return is_standard_domain(domain) ? std::string(name) : std::string(domain) + "." + std::string(name);
}

const OnnxOperator* find_operator(std::string_view domain, std::string_view name) {
  const auto found = all_operators().find(qualified_name(domain, name));
  return found != all_operators().end() ? &found->second : nullptr;
}

}  // namespace mxflow::importer
