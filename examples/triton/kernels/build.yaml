targets:
  softmax:
    test: [{pytest: [tests]}]
    bench: [{program: bench.py, rows: '(?P<case>\S+) (?P<variant>\w+) (?P<time>[\d.]+) ms', unit: ms}]
