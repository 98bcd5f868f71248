// A float kernel that needs fp64, because a function two calls down has a literal without its `f`.
#if __has_include(<sycl/sycl.hpp>)
#include <sycl/sycl.hpp>
#else
#include <CL/sycl.hpp>
#endif

#ifndef INLINED
[[gnu::noinline]]
#endif
float damp(float x) { return x * 0.1 + 0.3; }
[[gnu::noinline]] float blend(float x, float y) { return damp(x) + y; }

void launch(sycl::queue &queue, float *data) {
  queue.single_task<class Smooth>([=] { data[0] = blend(data[0], data[1]); });
  queue.single_task<class Halve>([=] { data[0] *= 0.5f; });
}
