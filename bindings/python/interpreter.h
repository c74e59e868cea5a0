// What both extension modules need of the interpreter.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <string>
#include <string_view>
#include <thread>

namespace mxflow::python {

namespace nb = nanobind;

// A model's names need not be UTF-8.
inline nb::object text(std::string_view bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

inline std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// Lets other Python threads run. Python ends a daemon thread that asks for the GIL at exit by unwinding its stack,
// which would abort the process here, so such a thread sleeps instead.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil() { take_back(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  template <class Body>
  void with_gil(const Body& body) const {
    take_back();
    std::exception_ptr error;
    try {
      body();
    } catch (const std::exception&) {
      error = std::current_exception();
    } catch (...) {
      sleep_for_ever();
    }
    PyEval_SaveThread();
    if (error) std::rethrow_exception(error);
  }

 private:
  [[noreturn]] static void sleep_for_ever() {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }

  void take_back() const {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      sleep_for_ever();
    }
  }

  PyThreadState* state_;
};

}  // namespace mxflow::python
