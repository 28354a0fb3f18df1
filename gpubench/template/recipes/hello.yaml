# A server that needs no GPU and no download: Python's own, on this project's recipes.
#   gpubench launch hello, then ps, logs hello, forward hello and stop hello
command: exec python3 -m http.server "$GPUBENCH_PORT" --bind 127.0.0.1 --directory recipes
port: 8765
ready: {http: /hello.yaml, timeout: 30s}

# For a model, name an engine in place of `command` and `ready`:
# engine: sglang              # or vllm, or llama.cpp
# args: {model-path: /models/my-model, tp-size: 2, enable-metrics: true}
# env: {HF_TOKEN: {from_env: HF_TOKEN}}
# gpus: [0, 1]
