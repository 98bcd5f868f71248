// Sets a scalar and a composite constant, so that its cache entry depends on their values.
#include "../../images/src/sample.hpp"

struct Pair {
  int count;
  float weight;
};

constexpr sycl::specialization_id<int> scale{42};
constexpr sycl::specialization_id<Pair> pair{Pair{7, 0.5f}};

int main() {
  sycl::queue queue;
  constexpr int n = 1024;
  float *out = sycl::malloc_shared<float>(n, queue);
  queue.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) { out[i] = i; }).wait();
  queue.submit([&](sycl::handler &h) {
    h.set_specialization_constant<scale>(80);
    h.set_specialization_constant<pair>({3, 1.5f});
    h.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i, sycl::kernel_handler k) {
      Pair p = k.get_specialization_constant<pair>();
      out[i] = out[i] * k.get_specialization_constant<scale>() + p.count * p.weight;
    });
  });
  queue.wait();
  std::printf("%g\n", out[n - 1]);
}
