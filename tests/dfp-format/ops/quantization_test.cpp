// Cases for the rules in dfp-format/core/ops/quantization.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kQuantizationCases(
    {
        {"quantize", "[2,3] []", "uint8[2,3]"},
        {"quantize to=int8 axis=5", "[] [1] int8[]", "int8[]"},
        {"quantize to=int16 axis=-1", "float16[2,3] float16[3] int16[3]", "int16[2,3]"},
        {"quantize axis=1 block_size=2", "[4,5] [4,3]", "uint8[4,5]"},
        {"quantize", "[*] [3]", "uint8[*]"},
        {"dynamic_range", "[2,3]", "[] uint8[]"},
        {"dequantize", "int32[2,3] [2] int32[2]", "[2,3]"},
        {"dequantize block_size=4", "uint8[5,3] bfloat16[2,3] uint8[2,3]", "bfloat16[5,3]"},
        {"dequantize axis=1", "int8[?0,?1] [7]", "[?0,?1]"},
    },
    {
        {"quantize", "int32[2] int32[]", "floating-point"},
        {"quantize", "[2] float16[]", "one element type"},
        {"quantize to=int64", "[2] []", "an integer of up to 32 bits, not int64"},
        {"quantize", "[2] [] int8[]", "the zero point must be uint8, not int8"},
        {"quantize axis=1", "[2] [2]", "axis 1 is out of range"},
        {"dynamic_range", "float16[2]", "must be float32"},
        {"dequantize", "[2] []", "an integer of up to 32 bits, not float32"},
        {"dequantize", "int8[2,3] [3]", "the scale must be one element or have the shape [2], not [3]"},
        {"dequantize", "int8[2,3] [2,3]", "have the shape [2], not [2,3]"},
        {"dequantize axis=1 block_size=2", "int8[2,5] [2,2]", "have the shape [2,3], not [2,2]"},
        {"dequantize block_size=-1", "int8[2] []", "a block size of -1 is out of range"},
        {"dequantize", "int8[2] [2] int8[]", "the zero point is int8[], but the scale is float32[2]"},
        {"dequantize", "int8[2] [] int8[2]", "the zero point is int8[2], but the scale is float32[]"},
    });

}  // namespace
}  // namespace mxflow::test
