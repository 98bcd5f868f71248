// A program whose kernel imports a device function from exporter.cpp.
#include "sample.hpp"

SYCL_EXTERNAL int triple(int value);

int main() {
  constexpr size_t n = 16;
  Sample s;
  int *data = s.array<int>(n, 0, 1);
  s.queue.parallel_for<class Triple>(n, [=](sycl::id<1> i) { data[i] = triple(data[i]); });
  s.check("Triple", data, n, [](size_t i) { return triple(i); });
  return s.status();
}
