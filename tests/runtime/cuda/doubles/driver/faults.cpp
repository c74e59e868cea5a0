// Turns the signals that a kernel or a touch of device memory raises into breaches.
#include <csignal>

#include "tests/runtime/cuda/doubles/driver/driver.h"

namespace cuda_double {
namespace {

struct sigaction earlier_actions[NSIG];

void on_fault(int signal, siginfo_t* fault, void*) {
  if (const char* work = running_work()) {
    if (signal == SIGFPE) breach(work, "an integer was divided by zero");
    if (signal == SIGSEGV || signal == SIGBUS) breach(work, "an access was outside its allocation");
    breach(work, "an access was misaligned, or an index was outside its array");
  }
  if (signal == SIGSEGV && find_allocation(fault->si_addr)) breach("the host", "it touched device memory");
  // The instruction runs again, and then faults as it would have without the double.
  sigaction(signal, &earlier_actions[signal], nullptr);
  if (fault->si_code <= 0) std::raise(signal);
}

}  // namespace

void explain_faults() {
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE}) {
    sigaction(signal, &action, &earlier_actions[signal]);
  }
}

}  // namespace cuda_double
