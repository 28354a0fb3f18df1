targets:
  scale:
    cmake: {source: ., options: [-DSCALE_TESTS=ON]}
    bench:
      - {name: checked, program: bench_checked}
      - {name: plain, program: bench_scale, rows: '(?P<case>n=\d+): (?P<time>[\d.]+) ms', unit: ms}
    tune: {SCALE_BLOCK: [128, 256, 512]}
