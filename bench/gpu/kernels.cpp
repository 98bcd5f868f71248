// The eight benchmark kernels in SYCL. kernels.cu has the same algorithms, line for line.
// The jobs beside this file launch them, so nothing here is ever called.
#include <cmath>
#include <sycl/sycl.hpp>

using sycl::nd_item;
using u32 = uint32_t;
template <typename T> using Local = sycl::local_accessor<T, 1>;

constexpr u32 GROUP = 256, WARP = 32, TILE = 16, BINS = 256, DIGEST_SAMPLES = 256;

u32 mix(u32 x) {
  x = (x ^ x >> 16) * 0x9e3779b1u;
  x = (x ^ x >> 15) * 0x85ebca77u;
  return x ^ x >> 16;
}

template <int N> void barrier(nd_item<N> item) { item.barrier(sycl::access::fence_space::local_space); }

// Makes the inputs, so that no job needs a data file.
template <typename T> struct Pattern {
  T *out;
  u32 seed;
  T scale;
  void operator()(nd_item<1> item) const {
    u32 i = item.get_global_id(0);
    out[i] = T(mix(i + seed) >> 24) * scale;
  }
};

// Sums scattered elements of a result, so that a job can expect a few numbers.
template <typename T> struct Digest {
  T *sums;
  const T *data;
  u32 count;
  void operator()(nd_item<1> item) const {
    u32 i = item.get_global_id(0);
    T sum = 0;
    for (u32 k = 0; k < DIGEST_SAMPLES; ++k)
      sum += data[mix(i * DIGEST_SAMPLES + k) % count];
    sums[i] = sum;
  }
};

struct Triad {
  float *a;
  const float *b, *c;
  float scalar;
  void operator()(nd_item<1> item) const {
    size_t i = item.get_global_id(0);
    a[i] = b[i] + scalar * c[i];
  }
};

struct Dot {
  float *partial;
  const float *a, *b;
  u32 count;
  Local<float> sums;
  void operator()(nd_item<1> item) const {
    u32 me = item.get_local_id(0);
    float sum = 0;
    for (u32 i = item.get_global_id(0); i < count; i += item.get_global_range(0))
      sum += a[i] * b[i];
    sums[me] = sum;
    for (u32 half = GROUP / 2; half > 0; half /= 2) {
      barrier(item);
      if (me < half)
        sums[me] += sums[me + half];
    }
    if (me == 0)
      partial[item.get_group(0)] = sums[0];
  }
};

struct MatMul {
  float *c;
  const float *a, *b;
  int n;
  Local<float> left, right;
  void operator()(nd_item<2> item) const {
    int y = item.get_local_id(0), x = item.get_local_id(1);
    int row = item.get_global_id(0), column = item.get_global_id(1);
    float sum = 0;
    for (int base = 0; base < n; base += TILE) {
      left[y * TILE + x] = a[row * n + base + x];
      right[y * TILE + x] = b[(base + y) * n + column];
      barrier(item);
      for (int k = 0; k < TILE; ++k)
        sum += left[y * TILE + k] * right[k * TILE + x];
      barrier(item);
    }
    c[row * n + column] = sum;
  }
};

struct Stencil {
  float *out;
  const float *in;
  int depth, height, width;
  void operator()(nd_item<3> item) const {
    int z = item.get_global_id(0), y = item.get_global_id(1), x = item.get_global_id(2);
    int plane = height * width, i = z * plane + y * width + x;
    if (z == 0 || y == 0 || x == 0 || z == depth - 1 || y == height - 1 || x == width - 1)
      out[i] = in[i];
    else
      out[i] = 0.4f * in[i] +
               0.1f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width] + in[i - plane] + in[i + plane]);
  }
};

struct NBody {
  sycl::float4 *force;
  const sycl::float4 *bodies;
  u32 count;
  Local<sycl::float4> tile;
  void operator()(nd_item<1> item) const {
    u32 me = item.get_local_id(0), i = item.get_global_id(0);
    sycl::float4 own = bodies[i];
    float fx = 0, fy = 0, fz = 0;
    for (u32 base = 0; base < count; base += GROUP) {
      tile[me] = bodies[base + me];
      barrier(item);
      for (u32 k = 0; k < GROUP; ++k) {
        sycl::float4 other = tile[k];
        float dx = other.x() - own.x(), dy = other.y() - own.y(), dz = other.z() - own.z();
        float inverse = sycl::rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
        float pull = other.w() * inverse * inverse * inverse;
        fx += dx * pull;
        fy += dy * pull;
        fz += dz * pull;
      }
      barrier(item);
    }
    force[i] = {fx, fy, fz, 0};
  }
};

template <sycl::memory_scope Scope, sycl::access::address_space Space> void add(u32 &to, u32 amount) {
  sycl::atomic_ref<u32, sycl::memory_order::relaxed, Scope, Space>(to).fetch_add(amount);
}

struct Histogram {
  u32 *totals;
  const u32 *data;
  u32 count;
  Local<u32> bins;
  void operator()(nd_item<1> item) const {
    using sycl::memory_scope, sycl::access::address_space;
    u32 me = item.get_local_id(0);
    bins[me] = 0;
    barrier(item);
    for (u32 i = item.get_global_id(0); i < count; i += item.get_global_range(0))
      add<memory_scope::work_group, address_space::local_space>(bins[data[i] % BINS], 1);
    barrier(item);
    add<memory_scope::device, address_space::global_space>(totals[me], bins[me]);
  }
};

u32 warp_scan(sycl::sub_group warp, u32 lane, u32 value) {
  for (u32 step = 1; step < WARP; step *= 2) {
    u32 before = sycl::shift_group_right(warp, value, step);
    if (lane >= step)
      value += before;
  }
  return value;
}

// The inclusive scan of each group's elements.
struct Scan {
  u32 *out;
  const u32 *in;
  Local<u32> totals;
  [[sycl::reqd_sub_group_size(WARP)]] void operator()(nd_item<1> item) const {
    u32 me = item.get_local_id(0), lane = me % WARP, warp = me / WARP;
    size_t i = item.get_global_id(0);
    u32 value = warp_scan(item.get_sub_group(), lane, in[i]);
    if (lane == WARP - 1)
      totals[warp] = value;
    barrier(item);
    for (u32 earlier = 0; earlier < warp; ++earlier)
      value += totals[earlier];
    out[i] = value;
  }
};

template <typename Combine>
float group_reduce(nd_item<1> item, const Local<float> &shared, float value, Combine combine) {
  u32 me = item.get_local_id(0);
  for (u32 step = WARP / 2; step > 0; step /= 2)
    value = combine(value, sycl::permute_group_by_xor(item.get_sub_group(), value, step));
  barrier(item);
  if (me % WARP == 0)
    shared[me / WARP] = value;
  barrier(item);
  value = shared[0];
  for (u32 warp = 1; warp < GROUP / WARP; ++warp)
    value = combine(value, shared[warp]);
  return value;
}

// A group for each row.
struct Softmax {
  float *out;
  const float *in;
  u32 columns;
  Local<float> shared;
  [[sycl::reqd_sub_group_size(WARP)]] void operator()(nd_item<1> item) const {
    u32 me = item.get_local_id(0);
    size_t start = item.get_group(0) * columns;
    float most = -INFINITY, sum = 0;
    for (u32 k = me; k < columns; k += GROUP)
      most = sycl::fmax(most, in[start + k]);
    most = group_reduce(item, shared, most, [](float a, float b) { return sycl::fmax(a, b); });
    for (u32 k = me; k < columns; k += GROUP)
      sum += sycl::exp(in[start + k] - most);
    float inverse = 1 / group_reduce(item, shared, sum, [](float a, float b) { return a + b; });
    for (u32 k = me; k < columns; k += GROUP)
      out[start + k] = sycl::exp(in[start + k] - most) * inverse;
  }
};

template <int N, typename... Kernel> void instantiate(sycl::handler &h, sycl::nd_range<N> range) {
  (h.parallel_for(range, Kernel{}), ...);
}

void instantiate_all(sycl::handler &h) {
  instantiate<1, Pattern<float>, Pattern<u32>, Digest<float>, Digest<u32>>(h, {1, 1});
  instantiate<1, Triad, Dot, NBody, Histogram, Scan, Softmax>(h, {1, 1});
  instantiate<2, MatMul>(h, {{1, 1}, {1, 1}});
  instantiate<3, Stencil>(h, {{1, 1, 1}, {1, 1, 1}});
}
