// For both CUDA and HIP, without their headers.
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = nullptr);

__attribute__((device, noinline)) int twice(int value) { return 2 * value; }

__attribute__((global)) void fill(int *out, int value) { *out = twice(value); }
