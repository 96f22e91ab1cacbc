#include "base/parallel.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "partloop/runtime.hpp"

namespace partloop {
namespace {

thread_local std::function<void()> current_poll;

// A forked child would wait for ever on pool threads that it does not have, so the pool ends first.
void end_thread_pool() { omp_pause_resource_all(omp_pause_soft); }

}  // namespace

InterruptScope::InterruptScope(std::function<void()> poll)
    : outer_(std::exchange(current_poll, std::move(poll))) {}

InterruptScope::~InterruptScope() { current_poll = std::move(outer_); }

void check_interrupt() {
  if (current_poll) current_poll();
}

void parallel_for(int count, int threads, const std::function<void(int)>& body) {
  std::atomic<int> next{0};
  const auto work = [&] {
    for (int item = next++; item < count; item = next++) {
      check_interrupt();
      body(item);
    }
  };
  if (threads <= 1 || count <= 1) return work();

  [[maybe_unused]] static const int registered = pthread_atfork(end_thread_pool, nullptr, nullptr);
  std::exception_ptr failure;
  std::atomic<bool> failed{false};
#pragma omp parallel num_threads(std::min({threads, count, 256}))
  try {
    work();
  } catch (...) {
    next = count;
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace partloop
