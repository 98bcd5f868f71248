// A kernel with a mask and a constant, whose properties the rebuild script then spoils.
#include <sycl/sycl.hpp>

class Scale;

constexpr sycl::specialization_id<int> factor(3);

void launch(sycl::queue &queue, int *data, int unused) {
  queue.submit([&](sycl::handler &handler) {
    handler.single_task<Scale>([=](sycl::kernel_handler constants) {
      (void)unused;
      *data *= constants.get_specialization_constant<factor>();
    });
  });
}
