image: kernels.so
buffers:
  a: { type: u32, shape: [67108864] }
  out: { type: u32, shape: [67108864] }
  sums: { type: u32, shape: [16] }
steps:
  - { kernel: "Pattern<unsigned int>", range: [67108864], group: [256], args: [a, 1, 1] }
  - { kernel: Scan, range: [67108864], group: [256], args: [out, a, { local_accessor: { type: u32, shape: [8] } }] }
  - { kernel: "Digest<unsigned int>", range: [16], group: [16], args: [sums, out, 67108864] }
  - expect: { buffer: sums, data: [4216398, 4157122, 4180081, 4242999, 4069743, 3972858, 4389035, 3981437, 4194429, 4361901, 4185521, 4047189, 3901935, 4397787, 4125698, 4158700] }
