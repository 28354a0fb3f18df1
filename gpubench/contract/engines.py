"""What gpubench knows of each inference engine. Adding one is adding an entry to `ENGINES`."""

from typing import NamedTuple, Optional


class Counter(NamedTuple):
    """A page in Prometheus's text format, and the metrics on it to add up."""

    path: str
    metrics: tuple[str, ...]
    lag_s: int = 0  # how old its figures may be
    prefill: str = ""  # where it misses a request in prefill: a gauge that each such step changes


class Pulse(NamedTuple):
    """How to tell that the scheduler works, where the HTTP server would answer without it."""

    path: str  # the scheduler answers it between two steps, and generates nothing
    # A long step delays that answer, so these count as signs of life too.
    tokens: Counter
    step_line: str  # a regular expression for its log


_SGLANG_LOADS = "/v1/loads?include=core&format=prometheus"
_SGLANG_PULSE = Pulse(
    _SGLANG_LOADS,
    Counter(
        "/metrics",
        (
            "sglang:realtime_tokens_total",
            "sglang:prompt_tokens_total",
            "sglang:generation_tokens_total",
        ),
    ),
    step_line=r"(Prefill|Decode) batch",
)


class Metrics(NamedTuple):
    """Where it accounts for a load. Of each, the first counter that answers counts."""

    queue: tuple[Counter, ...] = ()
    prompt_tokens: tuple[Counter, ...] = ()
    cached_tokens: tuple[Counter, ...] = ()
    retractions: tuple[Counter, ...] = ()
    accept_length: tuple[Counter, ...] = ()  # a mean over its latest steps; or else these two
    drafts: tuple[Counter, ...] = ()
    accepted_tokens: tuple[Counter, ...] = ()


def _metric(name: str) -> tuple[Counter, ...]:
    return (Counter("/metrics", (name,)),)


class ProfilerEndpoints(NamedTuple):
    """Endpoints to POST to, around a torch profiler trace."""

    start: str = "/start_profile"
    stop: str = "/stop_profile"
    # If it is not told the trace's folder at the start, the server must have been launched with
    # this argument, a JSON object whose `torch_profiler_dir` names it.
    folder_argument: str = ""
    fatal_variable: str = ""  # where this is true, a request to start ends the server
    # The phase of a step, by a regular expression for the span that it puts around one in a trace.
    phases: dict[str, str] = {}  # noqa: RUF012
    eager_arguments: tuple[str, ...] = ()  # with these it uses no CUDA graphs


class VersionPage(NamedTuple):
    path: str
    key: str  # in its JSON


class Engine(NamedTuple):
    name: str = ""
    command: tuple[str, ...] = ()  # `python` is the recipe's or the host's
    default_port: int = 0
    ready: str = ""  # 200 once requests work; it may generate a token
    # Paths that generate nothing, and so are safe to poll. The first that is not 404 counts.
    # `/health` comes after `/v1/models`, because an engine that was not named might be SGLang.
    passive: tuple[str, ...] = ("/v1/models", "/health", "/")
    generating: tuple[str, ...] = ()  # paths that look as harmless as those, and are not
    in_flight: tuple[Counter, ...] = ()  # the first that answers counts
    pulse: Optional[Pulse] = None
    # Regular expressions for lines of its log. After a `fatal` one it will never be ready, even
    # if it lingers. The `errors` only explain an exit.
    fatal: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    plugin_failures: tuple[str, ...] = ()  # it would go on, but they are fatal to `plugins`
    farewell: str = ""  # it has drained after a TERM, and is about to kill itself
    model_arguments: tuple[str, ...] = ()  # where one is an absolute path, that must exist
    key_variable: str = ""  # gives it an API key, as the argument `api-key` does
    reads_gpu_numbers: bool = False  # it cannot take UUIDs in CUDA_VISIBLE_DEVICES
    memory_advice: str = ""  # what to change after running out of memory
    profiler: Optional[ProfilerEndpoints] = None
    version: Optional[VersionPage] = None
    tokenize: str = ""  # of an engine that dies of an id beyond a vocabulary that it does not tell
    metrics: Metrics = Metrics()
    # A field of a request. Requests that differ in its value share nothing in the prefix cache.
    cache_salt: str = ""
    role_is_a_token: bool = False  # a chat's opening chunk is sent only with the first token
    startup_s: float = 10.0  # a guess for forecasts, until a server has been launched once


_SGLANG = Engine(
    "sglang",
    command=("python", "-m", "sglang.launch_server"),
    default_port=30000,
    ready="/health",
    passive=("/ready", "/v1/models"),
    generating=("/health", "/health_generate"),
    in_flight=(
        Counter(
            _SGLANG_LOADS,
            ("sglang_num_running_reqs", "sglang_num_waiting_reqs"),
            prefill="sglang_num_used_tokens",
        ),
        Counter("/metrics", ("sglang:num_running_reqs", "sglang:num_queue_reqs"), lag_s=30),
    ),
    pulse=_SGLANG_PULSE,
    fatal=(
        r"Scheduler hit an exception:",
        r"Received sigquit from a child process",
        r"scheduler died during initialization \(exit code:",
        r"Not enough memory\. Please try to increase --mem-fraction-static",
        r"Capture cuda graph failed:",
        r"The memory capacity is unbalanced\.",
    ),
    plugin_failures=(r"Failed to (load plugin|execute general plugin|apply hooks)\b",),
    farewell=r"Gracefully exiting\.\.\. Remaining number of requests 0\b",
    model_arguments=("model-path", "model", "speculative-draft-model-path"),
    reads_gpu_numbers=True,
    memory_advice="change mem-fraction-static, or lower max-running-requests or context-length",
    profiler=ProfilerEndpoints(
        fatal_variable="SGLANG_PROFILE_V2",
        phases={
            "prefill": r"step\[(EXTEND|SPLIT_PREFILL) ",
            "decode": r"step\[(DECODE|TARGET_VERIFY|DRAFT_EXTEND\w*) ",
            "mixed": r"step\[MIXED ",
        },
        eager_arguments=("disable-cuda-graph", "disable-piecewise-cuda-graph"),
    ),
    version=VersionPage("/v1/loads?include=core", "version"),
    tokenize="/v1/tokenize",
    metrics=Metrics(
        queue=(
            Counter(_SGLANG_LOADS, ("sglang_num_waiting_reqs",)),
            *_metric("sglang:num_queue_reqs"),
        ),
        prompt_tokens=_metric("sglang:prompt_tokens_total"),
        cached_tokens=_metric("sglang:cached_tokens_total"),
        retractions=_metric("sglang:num_retracted_requests_total"),
        accept_length=_metric("sglang:spec_accept_length"),
    ),
    cache_salt="cache_salt",
    role_is_a_token=True,
    startup_s=600.0,
)

_VLLM = Engine(
    "vllm",
    command=("python", "-m", "vllm.entrypoints.cli.main", "serve"),
    default_port=8000,
    ready="/health",
    passive=("/health",),
    in_flight=(Counter("/metrics", ("vllm:num_requests_running", "vllm:num_requests_waiting")),),
    fatal=(
        r"EngineCore failed to start\.",
        r"WorkerProc failed to start\.",
        r"died unexpectedly \(exit code:",
        r"is less than desired GPU memory utilization",
        r"No available memory for the cache blocks",
    ),
    model_arguments=("model", "tokenizer"),
    key_variable="VLLM_API_KEY",
    memory_advice="change gpu-memory-utilization, or lower max-model-len or max-num-seqs",
    profiler=ProfilerEndpoints(
        folder_argument="profiler-config",
        phases={
            "prefill": r"execute_context_[1-9].*_generation_0",
            "decode": r"execute_context_0.*_generation_[1-9]",
            "mixed": r"execute_context_[1-9].*_generation_[1-9]",
        },
        eager_arguments=("enforce-eager",),
    ),
    version=VersionPage("/version", "version"),
    metrics=Metrics(
        queue=_metric("vllm:num_requests_waiting"),
        prompt_tokens=_metric("vllm:prompt_tokens_total"),
        cached_tokens=_metric("vllm:prefix_cache_hits_total"),
        retractions=_metric("vllm:num_preemptions_total"),
        drafts=_metric("vllm:spec_decode_num_drafts_total"),
        accepted_tokens=_metric("vllm:spec_decode_num_accepted_tokens_total"),
    ),
    cache_salt="cache_salt",
    role_is_a_token=True,
    startup_s=600.0,
)

_LLAMA_CPP = Engine(
    "llama.cpp",
    command=("llama-server",),
    default_port=8080,
    ready="/health",
    passive=("/health",),
    in_flight=(Counter("/metrics", ("llamacpp:requests_processing",)),),
    errors=(
        r"failed to open GGUF file",
        r"invalid magic characters",
        r"error loading model",
        r"failed to load model",
        r"couldn't bind HTTP server socket",
        r"error while handling argument",
    ),
    model_arguments=("model", "m"),
    key_variable="LLAMA_API_KEY",
    memory_advice="lower ctx-size or n-gpu-layers",
    version=VersionPage("/props", "build_info"),
    metrics=Metrics(queue=_metric("llamacpp:requests_deferred")),
)

ENGINES = {engine.name: engine for engine in (_SGLANG, _VLLM, _LLAMA_CPP)}

# The distributions whose versions a server's speed and answers depend on, as shell patterns.
PACKAGES = (
    *("sglang", "vllm", "torch", "triton", "sglang-kernel", "sgl-kernel", "flashinfer*"),
    *("flash-attn*", "vllm-flash-attn", "flash-mla", "deep-gemm", "deep-ep", "xformers"),
    *("tilelang", "quack-kernels", "nvidia-cutlass-dsl", "nvidia-cublas*", "nvidia-nccl*"),
    "nvidia-cudnn-cu*",
)


def engine_named(name: str) -> Engine:
    """For a program that is no known engine, one with general defaults. It may yet be SGLang."""
    return ENGINES.get(name, Engine(pulse=_SGLANG_PULSE))
