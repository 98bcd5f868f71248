// `sycl::reduction`, whose kernels take arguments that the source does not show.
#include "sample.hpp"

constexpr size_t n = 1024;

int main() {
  Sample s;
  int *in = s.array<int>(n, 0, 1), *sum = s.array<int>(1);
  s.queue.parallel_for<class Sum>(
      sycl::nd_range<1>(n, 64), sycl::reduction(sum, sycl::plus<>()),
      [=](sycl::nd_item<1> item, auto &total) { total += in[item.get_global_id(0)]; });
  s.check("Sum", sum, 1, [](size_t) { return n * (n - 1) / 2; });
  return s.status();
}
