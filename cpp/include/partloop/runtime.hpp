// Errors, interruption and the choice of instruction set.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace partloop {

/// Thrown for bad arguments and damaged files. The message names the cause.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// While this lives, long work started on this thread calls `poll` often. To stop the work, throw from it.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> poll);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  std::function<void()> outer_;
};

/// The instruction sets that this CPU can run, slowest first: "portable", then "avx2".
std::vector<std::string> instruction_sets();

/// The one in use: the fastest, unless the variable PARTLOOP_ISA or `use_instruction_set` names another.
std::string instruction_set();

/// Applies to the whole process. Call it only while no work is running.
void use_instruction_set(const std::string& name);

}  // namespace partloop
