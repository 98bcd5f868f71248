image: kernels.so
buffers:
  a: { type: f32, shape: [67108864] }
  out: { type: f32, shape: [67108864] }
  sums: { type: f32, shape: [16] }
steps:
  - { kernel: "Pattern<float>", range: [67108864], group: [256], args: [a, 1, 0.00390625] }
  - { kernel: Softmax, range: [4194304], group: [256], args: [out, a, 4096, { local_accessor: { type: f32, shape: [8] } }] }
  - { kernel: "Digest<float>", range: [16], group: [16], args: [sums, out, 67108864] }
  - expect: { buffer: sums, data: [0.06212171685, 0.06323620302, 0.06302032642, 0.06113101845, 0.0626508553, 0.0633293028, 0.06237521053, 0.06109626881, 0.06315712925, 0.06216571069, 0.06203012678, 0.06444181316, 0.06140024027, 0.06164576943, 0.06175745433, 0.06262012545], rtol: 1.0e-5 }
