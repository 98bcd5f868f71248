// What the sample programs share: a queue, shared memory, and a check that prints its result.
#pragma once

#include <cstdio>
#if __has_include(<sycl/sycl.hpp>)
#include <sycl/sycl.hpp>
#else
// DPC++ 2022.2 predates this header and `local_accessor`.
#include <CL/sycl.hpp>
namespace cl::sycl {
template <typename T, int N>
using local_accessor = accessor<T, N, access::mode::read_write, access::target::local>;
}
#endif

class Sample {
public:
  sycl::queue queue{sycl::property::queue::in_order{}};

  // `count` elements of shared memory, each `start + step * index`.
  template <typename T> T *array(size_t count, double start = 0, double step = 0) {
    T *data = sycl::malloc_shared<T>(count, queue);
    for (size_t i = 0; i < count; ++i)
      data[i] = static_cast<T>(start + step * i);
    return data;
  }

  // Waits for the queue, then compares each element with `want(index)`.
  template <typename Data, typename Want>
  void check(const char *name, const Data &got, size_t count, Want want) {
    queue.wait_and_throw();
    size_t wrong = 0;
    double sum = 0;
    for (size_t i = 0; i < count; ++i) {
      double value = static_cast<double>(got[i]), wanted = static_cast<double>(want(i));
      wrong += !(__builtin_fabs(value - wanted) <= tolerance * __builtin_fabs(wanted));
      sum += value;
    }
    std::printf("%s: sum %.8g, %s\n", name, sum, wrong ? "WRONG" : "ok");
    failed |= wrong != 0;
  }

  int status() const { return failed; }

private:
  static constexpr double tolerance = 1e-5;
  bool failed = false;
};
