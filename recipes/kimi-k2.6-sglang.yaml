# Kimi K2.6, on SGLang across eight 96 GB cards. Its checkpoint names its own quantization.
#   gpubench launch kimi-k2.6-sglang --set args.model-path=/models/…
name: kimi
engine: sglang
gpus: [0, 1, 2, 3, 4, 5, 6, 7]
memory: 88GiB                 # on each card: mem-fraction-static of it, and a little more
args:
  model-path: /models/Kimi-K2.6
  served-model-name: kimi-k2.6
  trust-remote-code: true     # its tokenizer is code in the checkpoint
  tp-size: 8
  mem-fraction-static: 0.9
  context-length: 65536
  tool-call-parser: kimi_k2
  reasoning-parser: kimi_k2
  enable-metrics: true
  host: 127.0.0.1
port: 30000
ready: {timeout: 90m}
grace: 2m                     # SGLang finishes its requests before it exits
