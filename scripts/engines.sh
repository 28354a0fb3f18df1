# Sourced by scripts/test after setup.sh. Installs the real SGLang and a small model, 8 GB in all,
# into a cache that checkouts share. Removing that folder undoes it.

engine_lock=$checkout/tests/engines/requirements.txt
engine_model=HuggingFaceTB/SmolLM2-135M-Instruct
engine_model_revision=12fd25f77366fa6b3b4b768ec3050bf629380bac
engines=${XDG_CACHE_HOME:-$HOME/.cache}/gpubench-tests/sglang
# What only separate prefill and decode need. It has a folder of its own, for their PYTHONPATH, so
# that changing it does not rebuild the 8 GB that other checkouts may be using.
routing_packages='^(sglang-router|mooncake-transfer-engine-non-cuda|msgpack)=='

get_sglang() {
    local wanted stamp=$engines/venv/installed
    wanted="$("$venv/bin/python" --version) $(grep -Ev "$routing_packages" "$engine_lock" | cksum)"
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    say "installing SGLang into $engines"
    pip_install uv
    "$venv/bin/uv" venv --quiet --clear --python "$venv/bin/python" "$engines/venv"
    UV_HTTP_TIMEOUT=600 "$venv/bin/uv" pip sync --quiet --cache-dir "$engines/downloads" \
        --python "$engines/venv/bin/python" <(grep -Ev "$routing_packages" "$engine_lock")
    rm -rf "$engines/downloads" "$engines/driver"
    echo "$wanted" >"$stamp"
}

get_routing() {
    local wanted stamp=$engines/routing/installed
    PATH=$PATH:/usr/sbin ldconfig -p | grep libibverbs.so.1 >/dev/null ||
        apt_install libibverbs1 libnl-3-200 libnl-route-3-200
    wanted="$("$venv/bin/python" --version) $(grep -E "$routing_packages" "$engine_lock" | cksum)"
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    say "installing SGLang's router and Mooncake into $engines"
    rm -rf "$engines/routing"
    pip_install --no-deps --target "$engines/routing" \
        --requirement <(grep -E "$routing_packages" "$engine_lock")
    echo "$wanted" >"$stamp"
}

get_model() {
    local stamp=$engines/model/installed
    [[ -f $stamp && $(<"$stamp") == "$engine_model_revision" ]] && return
    say "downloading $engine_model into $engines"
    "$engines/venv/bin/hf" download --quiet "$engine_model" --revision "$engine_model_revision" \
        --local-dir "$engines/model" config.json generation_config.json model.safetensors \
        special_tokens_map.json tokenizer.json tokenizer_config.json >/dev/null
    echo "$engine_model_revision" >"$stamp"
}

# SGLang's kernels link to NVIDIA's driver even where they run on a CPU. This one has no device.
get_driver() {
    local driver=$engines/driver/libcuda.so.1
    [[ -f $driver ]] && return
    mkdir -p "$engines/driver"
    nm --dynamic --undefined-only --format=just-symbols \
        "$engines"/venv/lib/python*/site-packages/sgl_kernel/sm100/common_ops.abi3.so |
        sed -n 's/^cu[A-Z][A-Za-z0-9_]*$/extern "C" int &() { return 100; }/p' |
        g++ -x c++ -shared -fPIC -o "$driver" -
}

set_up_for_engine_tests() {
    [[ $(uname -sm) == "Linux x86_64" ]] || give_up "the tests' SGLang needs Linux on x86-64"
    set_up_for_use dev
    get_programs ssh:openssh-client git:git ip:iproute2
    get_sshd
    mkdir -p "$engines"
    { flock 9; get_sglang; get_routing; get_model; get_driver; } 9>"$engines/lock"
}

# Runs a command in a network namespace of its own, since SGLang listens on every address.
on_loopback_alone() {
    local as_user=(--map-current-user --keep-caps)
    [[ $EUID != 0 ]] || as_user=()
    PATH=$PATH:/usr/sbin unshare --net "${as_user[@]}" bash -c 'ip link set lo up && exec "$@"' - "$@"
}
