// Memory traffic around kernels: copies, fills, host writes and sub-buffers.
// The optional argument is how many times the first kernel is launched.
#include "sample.hpp"
#include <cstdlib>
#include <vector>

constexpr size_t n = 4096;

void increment(Sample &s, int *data) {
  s.queue.parallel_for<class Increment>(n, [=](sycl::id<1> i) { data[i] += 1; });
}

void device_memory(Sample &s, int launches) {
  std::vector<int> host(n, 3);
  int *a = sycl::malloc_device<int>(n, s.queue), *b = sycl::malloc_device<int>(n, s.queue);
  s.queue.copy(host.data(), a, n);
  for (int i = 0; i < launches; ++i)
    increment(s, a);
  s.queue.fill(b, 7, n);
  s.queue.copy(a, b + n / 2, n / 4);
  increment(s, b);
  s.queue.memset(b, 0, 16 * sizeof(int));
  increment(s, b);
  s.queue.copy(b, host.data(), n);
  s.check("device memory", host, n, [&](size_t i) { return i < 16 ? 1 : i / (n / 4) == 2 ? 5 + launches : 9; });
  sycl::free(a, s.queue);
  sycl::free(b, s.queue);
}

void host_writes(Sample &s) {
  int *data = s.array<int>(n);
  increment(s, data);
  s.queue.wait();
  data[10] = 50;
  increment(s, data);
  s.check("host writes", data, n, [](size_t i) { return i == 10 ? 51 : 2; });
}

void negate(Sample &s, sycl::buffer<int> &buffer) {
  s.queue.submit([&](sycl::handler &h) {
    sycl::accessor data(buffer, h);
    h.parallel_for<class Negate>(buffer.size(), [=](sycl::id<1> i) { data[i] = -data[i]; });
  });
}

void sub_buffers(Sample &s) {
  std::vector<int> host(n, 1);
  {
    sycl::buffer<int> whole(host.data(), n);
    sycl::buffer<int> upper(whole, n / 2, n / 2);
    negate(s, whole);
    whole.get_host_access()[0] = 9;
    negate(s, upper);
    negate(s, whole);
  }
  s.check("sub-buffers", host, n, [](size_t i) { return i == 0 ? -9 : i < n / 2 ? 1 : -1; });
}

int main(int argc, char **argv) {
  Sample s;
  device_memory(s, argc > 1 ? std::atoi(argv[1]) : 3);
  host_writes(s);
  sub_buffers(s);
  return s.status();
}
