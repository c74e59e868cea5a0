// Reading an ONNX model into the IR. Every difference between opsets ends here.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dfp-format/graph/graph.h"
#include "mxflow/compiler.h"

namespace mxflow::importer {

struct Imported {
  std::unique_ptr<ir::Graph> graph;
  size_t source_nodes = 0;
  std::vector<std::string> data_files;  // Those that held external data.
};

// The graph is named after the file, and errors name the file. Of the options, those on inputs and outputs apply.
Imported import_file(const std::string& path, const CompileOptions& options = {});

// The same from a serialised ModelProto, whose external data the options hold.
Imported import_bytes(std::string_view bytes, std::string name, const CompileOptions& options = {});

// What a model says of its inputs that a DFP does not keep.
struct InputDeclarations {
  // An initializer that is also an input, which ONNX lets a run override.
  struct Default {
    std::string name;
    std::string element;  // As ElementKind names it.
    dfp::Ints shape;
  };
  struct Denotation {
    std::string input;
    int64_t axis = 0;
    std::string meaning;  // Such as "DATA_BATCH".
  };

  std::vector<Default> defaults;
  std::vector<Denotation> denotations;
};

// It reads no weights.
InputDeclarations read_declarations(const ModelSource& source);

}  // namespace mxflow::importer
