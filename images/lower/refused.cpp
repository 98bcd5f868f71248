// Kernels that have no OpenCL C form.
#include <sycl/ext/intel/esimd.hpp>
#include <sycl/sycl.hpp>

namespace matrix = sycl::ext::oneapi::experimental::matrix;

struct Esimd {
  float *data;
  void operator()() const SYCL_ESIMD_KERNEL { (sycl::ext::intel::esimd::simd<float, 16>(data) * 2).copy_to(data); }
};

struct Matrix {
  float *data;
  void operator()(sycl::nd_item<1> item) const {
    matrix::joint_matrix<sycl::sub_group, float, matrix::use::accumulator, 8, 16> tile;
    matrix::joint_matrix_fill(item.get_sub_group(), tile, 1);
    auto out = sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(data);
    matrix::joint_matrix_store(item.get_sub_group(), tile, out, 16, matrix::layout::row_major);
  }
};

struct Bindless {
  float *data;
  sycl::ext::oneapi::experimental::unsampled_image_handle image;
  void operator()() const { *data = sycl::ext::oneapi::experimental::fetch_image<float>(image, 0); }
};

void instantiate(sycl::handler &h) {
  h.single_task(Esimd{});
  h.parallel_for(sycl::nd_range<1>{1, 1}, Matrix{});
  h.single_task(Bindless{});
}
