image: kernels.so
buffers:
  a: { type: f32, shape: [2359296] }
  b: { type: f32, shape: [2359296] }
  out: { type: f32, shape: [2359296] }
  sums: { type: f32, shape: [16] }
steps:
  - { kernel: "Pattern<float>", range: [2359296], group: [256], args: [a, 1, 0.00390625] }
  - { kernel: "Pattern<float>", range: [2359296], group: [256], args: [b, 2, 0.00390625] }
  - { kernel: MatMul, range: [1536, 1536], group: [16, 16], args: [out, a, b, 1536, { local_accessor: { type: f32, shape: [256] } }, { local_accessor: { type: f32, shape: [256] } }] }
  - { kernel: "Digest<float>", range: [16], group: [16], args: [sums, out, 2359296] }
  - expect: { buffer: sums, data: [97610.69171, 97843.98283, 97452.04866, 97599.23915, 97451.07014, 97582.42091, 97670.00395, 97559.90562, 97577.77737, 97498.55077, 97558.17729, 97744.28326, 97571.73688, 97706.13373, 97487.66621, 97627.80888], rtol: 1.0e-5 }
