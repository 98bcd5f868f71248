// A float kernel that needs fp64, because a function two calls down has a literal without its `f`.
#include <sycl/sycl.hpp>

[[gnu::noinline]] float damp(float x) { return x * 0.1 + 0.3; }
[[gnu::noinline]] float blend(float x, float y) { return damp(x) + y; }

void launch(sycl::queue &queue, float *data) {
  queue.single_task<class Smooth>([=] { data[0] = blend(data[0], data[1]); });
  queue.single_task<class Halve>([=] { data[0] *= 0.5f; });
}
