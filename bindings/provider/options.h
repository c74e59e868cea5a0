// The provider's options. docs/provider.md lists them.
#pragma once

#include "bindings/provider/host.h"
#include "mxflow/compiler.h"

namespace mxflow::provider {

struct Options {
  SessionOptions session{.device = "cpu"};
  Precision precision = Precision::kFp32;
  bool narrow_arithmetic = false;
  int min_nodes = 8;           // Of a partition without a large product.
  bool saves_context = false;  // Whether the session is to write a model with EPContext nodes.
};

// Throws for an unknown option, a wrong value, or a device that cannot be used.
Options read_options(const Host& host, const OrtSessionOptions* session);

}  // namespace mxflow::provider
