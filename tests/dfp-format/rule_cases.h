// The cases that rules_test.cpp runs. The files in ops/ add their operators' own.
#pragma once

#include <initializer_list>
#include <vector>

namespace mxflow::test {

struct RuleCase {
  const char* op;
  const char* operands;
  const char* expected;
};

struct RuleCases {
  // `expected` is the results' types. The cases that are fully known also seed the property test.
  std::vector<RuleCase> accepted;
  // `expected` is a part of the message.
  std::vector<RuleCase> refused;
};

inline RuleCases& rule_cases() {
  static RuleCases all;
  return all;
}

// An object of this type at namespace scope adds its cases.
struct AddRuleCases {
  AddRuleCases(std::initializer_list<RuleCase> accepted, std::initializer_list<RuleCase> refused) {
    rule_cases().accepted.insert(rule_cases().accepted.end(), accepted);
    rule_cases().refused.insert(rule_cases().refused.end(), refused);
  }
};

}  // namespace mxflow::test
