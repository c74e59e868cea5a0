// The cache of compiled programs, in which the runtime's module looks and the compiler's module keeps.
#pragma once

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings/python/interpreter.h"
#include "dfp-format/cache/program_entry.h"

namespace mxflow::python {

// A path and None, or a name and the model's bytes.
using Source = std::pair<nb::bytes, nb::object>;

// The DFP, as bytes or as an open file; the files that it is compiled from; and the compiler's notes.
inline nb::tuple describe_compiled(const nb::object& program, const std::vector<std::string>& sources,
                                   const std::vector<std::string>& notes) {
  nb::list files;
  for (const std::string& file : sources) files.append(nb::bytes(file.data(), file.size()));
  nb::list texts;
  for (const std::string& note : notes) texts.append(text(note));
  return nb::make_tuple(program, files, texts);
}

// Python then has to close the file.
inline nb::tuple hand_over(cache::KeptProgram kept) {
  nb::tuple compiled = describe_compiled(nb::int_(kept.file.get()), kept.sources, kept.remarks);
  kept.file.release();
  return compiled;
}

// It is part of the runtime's module, so that a second start need not load the compiler.
nb::object find_program(const nb::bytes& compiler, const std::vector<nb::bytes>& flags, const Source& source);

}  // namespace mxflow::python
