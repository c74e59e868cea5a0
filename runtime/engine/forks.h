// Telling that the process has forked, which leaves the child without its parent's threads.
#pragma once

namespace mxflow::runtime {

// How many forks lie between the process that first asked and this one.
int fork_depth();

}  // namespace mxflow::runtime
