targets:
  dev:
    test: [dev/*.cu]
    bench: [{program: dev/*.cu, rows: 'time (?P<time>[\d.]+) ms', unit: ms}]
