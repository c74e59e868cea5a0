// A short notation for operators and their operands, so that a test case fits on a line.
//
//   Operator: `pool function=average kernel=[3,3] ceil_mode=1`. A float has a point, or is `inf`, `-inf` or `nan`.
//   Type:     `int8[2,?0,?]` with a number, symbol 0 and an unknown, or `int8[*]`. Without a name it is float32.
//   Fact:     a type, or a type with its elements, as in `[2]{0.5,1}`. `{1,?0}` alone is a list of int64.
//   Operands: facts between spaces, with `-` for an absent one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dfp-format/core/op.h"

namespace mxflow::test {

using Facts = std::vector<std::optional<dfp::Fact>>;

dfp::Op parse_op(const std::string& text);
dfp::TensorType parse_type(const std::string& text);
dfp::Fact parse_fact(const std::string& text);
Facts parse_facts(const std::string& text);

// As dfp::Operands takes them.
std::vector<const dfp::Fact*> pointers(const Facts& facts);

}  // namespace mxflow::test
