// Measuring how far a model's results are from the exact ones. mxflow/compiler.h defines the figures.
#pragma once

#include "mxflow/compiler.h"

namespace mxflow {

struct Loss {
  std::vector<double> errors;  // For each result.
  std::optional<Agreement> top1;
};

class LossMeter {
 public:
  // The first `outputs` of the `results` are the model's own, and only those can be a classifier's answers.
  LossMeter(size_t results, size_t outputs) : tallies_(results), outputs_(outputs) {}

  // Takes one frame. A result of another shape, or with a value that should be finite and is not, is wholly wrong.
  void add(std::span<const Tensor> actual, std::span<const Tensor> exact);
  Loss loss() const;

 private:
  // By Welford's method, so that a large offset costs no digits, and equal values have no spread at all.
  struct Moments {
    double count = 0;
    double mean = 0;
    double squares = 0;  // Of the distances from the mean.

    void add(double value);
  };

  struct Tally {
    double noise = 0;
    double spread = 0;  // The sum of each sample's squares.
    Moments all;
    bool is_broken = false;
    bool is_classifier = true;
    size_t kept = 0;
    size_t answers = 0;

    void add(const Tensor& actual, const Tensor& exact);
    // `got` is empty if the shapes differ.
    void add_sample(std::span<const double> got, std::span<const double> wanted);
    double error() const;
  };

  std::vector<Tally> tallies_;
  size_t outputs_;
};

}  // namespace mxflow
