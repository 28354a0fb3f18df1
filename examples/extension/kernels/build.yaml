targets:
  fast_ops:
    extension: .
    test: [{pytest: [tests]}]
    bench: [{program: bench.py, rows: '(?P<case>n=\d+) (?P<variant>\w+) (?P<time>[\d.]+) us', unit: us}]
