// Kernels that print or assert. With any argument, the program makes the assertion fail.
#include "sample.hpp"
#include <cassert>

#ifdef __SYCL_DEVICE_ONLY__
#define CONSTANT __attribute__((opencl_constant))
#else
#define CONSTANT
#endif

static const CONSTANT char format[] = "printf %d\n";

int main(int argc, char **) {
  Sample s;
  int value = 7;
  s.queue.submit([&](sycl::handler &h) {
    sycl::stream text(1024, 64, h);
    h.parallel_for<class Stream>(1, [=](sycl::id<1> i) { text << "stream " << value + int(i) << sycl::endl; });
  });
  s.queue.wait();
  s.queue.single_task<class Printf>([=] { sycl::ext::oneapi::experimental::printf(format, value); }).wait();

  int *data = s.array<int>(4, 0, 1), limit = argc > 1 ? 3 : 4;
  s.queue.parallel_for<class Assert>(4, [=](sycl::id<1> i) {
    assert(data[i] < limit);
    data[i] += 1;
  });
  s.check("Assert", data, 4, [](size_t i) { return i + 1; });
  return s.status();
}
