// The eight benchmark kernels in CUDA, with the inputs and launch shapes of the jobs beside this file.
// Prints a JSON line for each: its median device time, and the sums that its job expects.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

using u32 = uint32_t;

constexpr u32 GROUP = 256, WARP = 32, TILE = 16, BINS = 256, DIGEST_SAMPLES = 256, DIGEST_SUMS = 16;
constexpr u32 ALL_LANES = 0xffffffff;
constexpr int REPEATS = 31;

__device__ u32 mix(u32 x) {
  x = (x ^ x >> 16) * 0x9e3779b1u;
  x = (x ^ x >> 15) * 0x85ebca77u;
  return x ^ x >> 16;
}

__device__ size_t global_id() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

template <typename T> __global__ void pattern(T *out, u32 seed, T scale) {
  u32 i = global_id();
  out[i] = T(mix(i + seed) >> 24) * scale;
}

template <typename T> __global__ void digest(T *sums, const T *data, u32 count) {
  u32 i = global_id();
  T sum = 0;
  for (u32 k = 0; k < DIGEST_SAMPLES; ++k)
    sum += data[mix(i * DIGEST_SAMPLES + k) % count];
  sums[i] = sum;
}

__global__ void triad(float *a, const float *b, const float *c, float scalar) {
  size_t i = global_id();
  a[i] = b[i] + scalar * c[i];
}

__global__ void dot(float *partial, const float *a, const float *b, u32 count) {
  __shared__ float sums[GROUP];
  u32 me = threadIdx.x;
  float sum = 0;
  for (u32 i = global_id(); i < count; i += gridDim.x * blockDim.x)
    sum += a[i] * b[i];
  sums[me] = sum;
  for (u32 half = GROUP / 2; half > 0; half /= 2) {
    __syncthreads();
    if (me < half)
      sums[me] += sums[me + half];
  }
  if (me == 0)
    partial[blockIdx.x] = sums[0];
}

__global__ void matmul(float *c, const float *a, const float *b, int n) {
  __shared__ float left[TILE * TILE], right[TILE * TILE];
  int y = threadIdx.y, x = threadIdx.x;
  int row = blockIdx.y * blockDim.y + y, column = blockIdx.x * blockDim.x + x;
  float sum = 0;
  for (int base = 0; base < n; base += TILE) {
    left[y * TILE + x] = a[row * n + base + x];
    right[y * TILE + x] = b[(base + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; ++k)
      sum += left[y * TILE + k] * right[k * TILE + x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void stencil(float *out, const float *in, int depth, int height, int width) {
  int z = blockIdx.z * blockDim.z + threadIdx.z, y = blockIdx.y * blockDim.y + threadIdx.y;
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int plane = height * width, i = z * plane + y * width + x;
  if (z == 0 || y == 0 || x == 0 || z == depth - 1 || y == height - 1 || x == width - 1)
    out[i] = in[i];
  else
    out[i] = 0.4f * in[i] +
             0.1f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width] + in[i - plane] + in[i + plane]);
}

__global__ void nbody(float4 *force, const float4 *bodies, u32 count) {
  __shared__ float4 tile[GROUP];
  u32 me = threadIdx.x, i = global_id();
  float4 own = bodies[i];
  float fx = 0, fy = 0, fz = 0;
  for (u32 base = 0; base < count; base += GROUP) {
    tile[me] = bodies[base + me];
    __syncthreads();
    for (u32 k = 0; k < GROUP; ++k) {
      float4 other = tile[k];
      float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      float pull = other.w * inverse * inverse * inverse;
      fx += dx * pull;
      fy += dy * pull;
      fz += dz * pull;
    }
    __syncthreads();
  }
  force[i] = make_float4(fx, fy, fz, 0);
}

__global__ void histogram(u32 *totals, const u32 *data, u32 count) {
  __shared__ u32 bins[BINS];
  u32 me = threadIdx.x;
  bins[me] = 0;
  __syncthreads();
  for (u32 i = global_id(); i < count; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[data[i] % BINS], 1);
  __syncthreads();
  atomicAdd(&totals[me], bins[me]);
}

__device__ u32 warp_scan(u32 lane, u32 value) {
  for (u32 step = 1; step < WARP; step *= 2) {
    u32 before = __shfl_up_sync(ALL_LANES, value, step);
    if (lane >= step)
      value += before;
  }
  return value;
}

__global__ void scan(u32 *out, const u32 *in) {
  __shared__ u32 totals[GROUP / WARP];
  u32 me = threadIdx.x, lane = me % WARP, warp = me / WARP;
  size_t i = global_id();
  u32 value = warp_scan(lane, in[i]);
  if (lane == WARP - 1)
    totals[warp] = value;
  __syncthreads();
  for (u32 earlier = 0; earlier < warp; ++earlier)
    value += totals[earlier];
  out[i] = value;
}

template <typename Combine> __device__ float group_reduce(float *shared, float value, Combine combine) {
  u32 me = threadIdx.x;
  for (u32 step = WARP / 2; step > 0; step /= 2)
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
  __syncthreads();
  if (me % WARP == 0)
    shared[me / WARP] = value;
  __syncthreads();
  value = shared[0];
  for (u32 warp = 1; warp < GROUP / WARP; ++warp)
    value = combine(value, shared[warp]);
  return value;
}

__global__ void softmax(float *out, const float *in, u32 columns) {
  __shared__ float shared[GROUP / WARP];
  u32 me = threadIdx.x;
  size_t start = size_t(blockIdx.x) * columns;
  float most = -INFINITY, sum = 0;
  for (u32 k = me; k < columns; k += GROUP)
    most = fmaxf(most, in[start + k]);
  most = group_reduce(shared, most, [](float a, float b) { return fmaxf(a, b); });
  for (u32 k = me; k < columns; k += GROUP)
    sum += expf(in[start + k] - most);
  float inverse = 1 / group_reduce(shared, sum, [](float a, float b) { return a + b; });
  for (u32 k = me; k < columns; k += GROUP)
    out[start + k] = expf(in[start + k] - most) * inverse;
}

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
  }
}

template <typename T> T *allocate(size_t count) {
  T *data;
  check(cudaMalloc(&data, count * sizeof(T)));
  return data;
}

// The one kernel to run, if the command line names one.
const char *chosen;

// Times `launch` as a job runs it: after clearing `out` and making the inputs, which decides what
// the cache holds. `launch` takes the output and the two inputs.
template <typename T, typename Launch>
void measure(const char *name, std::vector<u32> sizes, T scale, u32 count, Launch launch) {
  if (chosen && std::strcmp(chosen, name))
    return;
  T *out = allocate<T>(count), *inputs[2] = {};
  for (size_t i = 0; i < sizes.size(); ++i)
    inputs[i] = allocate<T>(sizes[i]);
  cudaEvent_t start, end;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  std::vector<float> times(REPEATS);
  for (float &ms : times) {
    check(cudaMemsetAsync(out, 0, count * sizeof(T)));
    for (size_t i = 0; i < sizes.size(); ++i)
      pattern<<<sizes[i] / GROUP, GROUP>>>(inputs[i], i + 1, scale);
    check(cudaEventRecord(start));
    launch(out, inputs[0], inputs[1]);
    check(cudaGetLastError());
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    check(cudaEventElapsedTime(&ms, start, end));
  }
  std::sort(times.begin(), times.end());

  T *device_sums = allocate<T>(DIGEST_SUMS), sums[DIGEST_SUMS];
  digest<<<1, DIGEST_SUMS>>>(device_sums, static_cast<const T *>(out), count);
  check(cudaMemcpy(sums, device_sums, sizeof sums, cudaMemcpyDeviceToHost));
  std::printf("{\"kernel\": \"%s\", \"median_ms\": %.6f, \"sums\": [", name, times[REPEATS / 2]);
  for (u32 i = 0; i < DIGEST_SUMS; ++i)
    std::printf("%s%.10g", i ? ", " : "", double(sums[i]));
  std::puts("]}");
}

int main(int, char **argv) {
  chosen = argv[1];
  constexpr u32 n = 1 << 26, groups = 4096, side = 1536, bodies = 1 << 15, columns = 4096;
  constexpr float unit = 1.0f / 256;
  using F = float *;
  using U = u32 *;

  measure("Triad", {n, n}, unit, n, [](F out, F a, F b) { triad<<<n / GROUP, GROUP>>>(out, a, b, 3); });
  measure("Dot", {n, n}, unit, groups, [](F out, F a, F b) { dot<<<groups, GROUP>>>(out, a, b, n); });
  measure("MatMul", {side * side, side * side}, unit, side * side, [](F out, F a, F b) {
    matmul<<<dim3(side / TILE, side / TILE), dim3(TILE, TILE)>>>(out, a, b, side);
  });
  measure("Stencil", {n}, unit, n, [](F out, F a, F) {
    stencil<<<dim3(512 / 32, 512 / 8, 256), dim3(32, 8)>>>(out, a, 256, 512, 512);
  });
  measure("NBody", {4 * bodies}, unit, 4 * bodies, [](F out, F a, F) {
    nbody<<<bodies / GROUP, GROUP>>>(reinterpret_cast<float4 *>(out), reinterpret_cast<float4 *>(a), bodies);
  });
  measure("Histogram", {n}, 1u, BINS, [](U out, U a, U) { histogram<<<groups, GROUP>>>(out, a, n); });
  measure("Scan", {n}, 1u, n, [](U out, U a, U) { scan<<<n / GROUP, GROUP>>>(out, a); });
  measure("Softmax", {n}, unit, n, [](F out, F a, F) { softmax<<<n / columns, GROUP>>>(out, a, columns); });
}
