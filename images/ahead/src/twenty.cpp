// Twenty kernels in one image. No driver can build the thirteenth, as nothing defines its function.
#include <sycl/sycl.hpp>

SYCL_EXTERNAL int defined_nowhere(int);

template <int N> struct Step {
  int *data;
  void operator()() const {
#ifdef __SYCL_DEVICE_ONLY__
    if constexpr (N == 13)
      *data = defined_nowhere(*data);
#endif
    *data = *data * 1000 + N;
  }
};

template <int... N> void launch(sycl::queue &queue, int *data, std::integer_sequence<int, N...>) {
  (queue.single_task(Step<N + 1>{data}), ...);
}

void launch_all(sycl::queue &queue, int *data) { launch(queue, data, std::make_integer_sequence<int, 20>{}); }
