// One kernel name that each translation unit can define in its own way.
#include <sycl/sycl.hpp>

class Fill;

#if VARIANT == 1
void fill_one(sycl::queue &queue, int *out, int value) {
  queue.single_task<Fill>([=] { *out = value; });
}
#elif VARIANT == 2
void fill_other_body(sycl::queue &queue, int *out, int value) {
  queue.single_task<Fill>([=] { *out = -value; });
}
#elif VARIANT == 3
void fill_other_parameters(sycl::queue &queue, float *out, float value) {
  queue.single_task<Fill>([=] { *out = value; });
}
#elif VARIANT == 4
void fill_other_mask(sycl::queue &queue, int *out, int value, int unused) {
  queue.single_task<Fill>([=] { (void)unused, *out = value; });
}
#else
int main() {
  sycl::queue queue;
  queue.single_task<Fill>([] {}).wait();
}
#endif
