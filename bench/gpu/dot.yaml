image: kernels.so
buffers:
  a: { type: f32, shape: [67108864] }
  b: { type: f32, shape: [67108864] }
  out: { type: f32, shape: [4096] }
  sums: { type: f32, shape: [16] }
steps:
  - { kernel: "Pattern<float>", range: [67108864], group: [256], args: [a, 1, 0.00390625] }
  - { kernel: "Pattern<float>", range: [67108864], group: [256], args: [b, 2, 0.00390625] }
  - { kernel: Dot, range: [1048576], group: [256], args: [out, a, b, 67108864, { local_accessor: { type: f32, shape: [256] } }] }
  - { kernel: "Digest<float>", range: [16], group: [16], args: [sums, out, 4096] }
  - expect: { buffer: sums, data: [1040544.356, 1040346.505, 1039284.962, 1040922.537, 1039672.853, 1040741.972, 1039833.29, 1040032.144, 1039818.74, 1039294.291, 1041187.918, 1039023.17, 1040090.321, 1040551.631, 1040178.444, 1040957.63], rtol: 1.0e-5 }
