// Kernels that need more than their own code: device libraries and double precision.
#include "sample.hpp"
#include <cmath>
#include <sycl/ext/oneapi/bfloat16.hpp>

using sycl::ext::oneapi::bfloat16;

constexpr size_t n = 256;

int main() {
  Sample s;
  float *data = s.array<float>(n, 0, 1);
  s.queue.parallel_for<class CubeRoot>(n, [=](sycl::id<1> i) { data[i] = cbrtf(data[i]); });
  s.check("CubeRoot", data, n, [](size_t i) { return __builtin_cbrt(i); });

  bfloat16 *narrow = s.array<bfloat16>(n, 0, 1);
  float factor = 0.5f;
  // The requirement gives the import an image of its own.
  s.queue.parallel_for<class Bfloat16>(
      sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) [[sycl::reqd_work_group_size(16)]] {
        bfloat16 &element = narrow[item.get_global_id(0)];
        element = static_cast<float>(element) * factor;
      });
  s.check("Bfloat16", narrow, n, [](size_t i) { return 0.5 * i; });

  double *wide = s.array<double>(n, 0, 1), divisor = 3;
  s.queue.parallel_for<class Double>(n, [=](sycl::id<1> i) { wide[i] /= divisor; });
  s.check("Double", wide, n, [](size_t i) { return i / 3.0; });
  return s.status();
}
