image: kernels.so
buffers:
  a: { type: f32, shape: [67108864] }
  out: { type: f32, shape: [67108864] }
  sums: { type: f32, shape: [16] }
steps:
  - { kernel: "Pattern<float>", range: [67108864], group: [256], args: [a, 1, 0.00390625] }
  - { kernel: Stencil, range: [256, 512, 512], group: [1, 8, 32], args: [out, a, 256, 512, 512] }
  - { kernel: "Digest<float>", range: [16], group: [16], args: [sums, out, 67108864] }
  - expect: { buffer: sums, data: [127.1003906, 128.39375, 129.2492188, 123.8039063, 127.5683594, 127.6980469, 126.2738281, 127.90625, 128.8292969, 126.5828125, 125.0640625, 130.3285156, 124.9492188, 125.7644531, 125.5148438, 128.8375], rtol: 1.0e-5 }
