void set(int *out) {
#pragma omp target is_device_ptr(out)
  *out = 7;
}
