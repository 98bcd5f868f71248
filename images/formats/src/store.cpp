// Two kernels with no SYCL runtime around them, which keeps the host code to a few bytes.
#include <sycl/sycl.hpp>

class Store;
class Halve;

template <class Name, class Body> [[clang::sycl_kernel]] void kernel(const Body &body) { body(); }

void store(int dead, int *out, int value) {
  kernel<Store>([=] {
    (void)dead;
    *out = value;
  });
}

// Its `double` puts it in an image of its own.
void halve(double *data) {
  kernel<Halve>([=] { *data /= 2; });
}
