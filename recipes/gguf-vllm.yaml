# A GGUF model on vLLM, which reads that format through the package vllm-gguf-plugin.
#   gpubench launch gguf-vllm --set args.model=/models/….gguf --set args.tokenizer=/models/…
engine: vllm
gpus: [0]
args:
  model: /models/model.gguf
  tokenizer: /models/model    # the original model's folder: converting a GGUF's own is slow
  served-model-name: gguf
  max-model-len: 8192
  gpu-memory-utilization: 0.9
  host: 127.0.0.1
  # For `gpubench profile`:
  # profiler-config: '{"profiler": "torch", "torch_profiler_dir": "/tmp/vllm-traces"}'
port: 8000
ready: {timeout: 30m}
