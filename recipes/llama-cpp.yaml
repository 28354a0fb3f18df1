# A GGUF model on llama.cpp's llama-server, which must be on the host's PATH.
#   gpubench launch llama-cpp --set args.model=/models/….gguf
engine: llama.cpp
args:
  model: /models/model.gguf
  ctx-size: 8192              # shared by the parallel requests
  parallel: 4
  n-gpu-layers: 999
  metrics: true
  host: 127.0.0.1
# env: {LLAMA_API_KEY: {from_env: LLAMA_API_KEY}}
port: 8080
ready: {timeout: 10m}
