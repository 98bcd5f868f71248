image: kernels.so
buffers:
  a: { type: f32, shape: [131072] }
  out: { type: f32, shape: [131072] }
  sums: { type: f32, shape: [16] }
steps:
  - { kernel: "Pattern<float>", range: [131072], group: [256], args: [a, 1, 0.00390625] }
  - { kernel: NBody, range: [32768], group: [256], args: [out, a, 32768, { local_accessor: { type: f32, shape: [1024] } }] }
  - { kernel: "Digest<float>", range: [16], group: [16], args: [sums, out, 131072] }
  - expect: { buffer: sums, data: [-103916.2129, -21138.03949, -424958.5936, -387538.0203, 276419.7864, 251735.944, -294869.0766, -50851.88287, -285094.7356, -218703.538, -15577.19024, -20178.22919, 87759.77898, -75694.62519, 46009.62079, -103153.3871], atol: 10 }
