image: kernels.so
buffers:
  a: { type: f32, shape: [67108864] }
  b: { type: f32, shape: [67108864] }
  out: { type: f32, shape: [67108864] }
  sums: { type: f32, shape: [16] }
steps:
  - { kernel: "Pattern<float>", range: [67108864], group: [256], args: [a, 1, 0.00390625] }
  - { kernel: "Pattern<float>", range: [67108864], group: [256], args: [b, 2, 0.00390625] }
  - { kernel: Triad, range: [67108864], group: [256], args: [out, a, b, 3.0] }
  - { kernel: "Digest<float>", range: [16], group: [16], args: [sums, out, 67108864] }
  - expect: { buffer: sums, data: [515.1171875, 511.4492188, 503.5429688, 498.3789062, 502.6289062, 505.5546875, 513.171875, 532.3984375, 511.3867188, 482.9960938, 505.2304688, 541.0117188, 495.6210938, 508.1015625, 489.6210938, 505.1796875], rtol: 1.0e-5 }
