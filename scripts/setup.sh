# Sourced by scripts/demo and scripts/test. Each function gets one thing if it is missing, and says
# so. Everything but Debian's packages goes into .venv, so removing that folder undoes it.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$checkout/.venv
lock=$checkout/dev-requirements.txt

say() { echo "setup: $*" >&2; }
give_up() { say "$@"; exit 3; }
have() { PATH=$PATH:/usr/sbin command -v "$1" >/dev/null; }
have_venv() { [[ -x $venv/bin/python && -x $venv/bin/pip ]]; }
pip_install() { "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2; }

as_root() {
    if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

apt_install() {
    have apt-get || give_up "install your system's equivalent of: $*"
    [[ $EUID == 0 ]] || have sudo || give_up "have root run: apt-get install $*"
    say "installing $* with apt-get"
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq >&2 || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# Takes PROGRAM:PACKAGE pairs.
get_programs() {
    local pair missing=()
    for pair; do
        have "${pair%:*}" || missing+=("${pair#*:}")
    done
    [[ ${#missing[@]} == 0 ]] || apt_install "${missing[@]}"
}

find_python() {
    local name
    for name in python3 python3.{14,13,12,11}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    give_up "gpubench needs Python 3.11 or newer, and there is none on the PATH"
}

make_venv() {
    local python
    python=$(find_python)
    "$python" -c 'import ensurepip' 2>/dev/null || apt_install "$python-venv"
    say "creating .venv with $("$python" --version)"
    "$python" -m venv --clear "$venv"
}

# Takes the extra to install with the package, if any.
get_package() {
    local extra=${1:-} wanted
    local stamp=$venv/installed$extra
    have_venv || make_venv
    wanted="$checkout $(cat "$checkout/pyproject.toml" "$lock" | cksum)"
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    say "installing gpubench${extra:+[$extra]} into .venv"
    pip_install --constraint "$lock" --editable "$checkout${extra:+[$extra]}"
    echo "$wanted" | tee "$stamp" >"$venv/installed"
}

# Prints the places where a program of the CUDA toolkit is.
cuda_programs() {
    local path
    for path in "$(command -v "$1")" "${CUDA_HOME:-/usr/local/cuda}/bin/$1" \
        /usr/local/cuda*/bin/"$1" "$venv"/lib/python*/site-packages/nvidia/cu13/bin/"$1"; do
        if [[ -x $path ]]; then echo "$path"; fi
    done
}

get_nvcc() {
    local nvcc
    while read -r nvcc; do
        [[ $("$nvcc" --list-gpu-code 2>/dev/null) == *sm_120* ]] && return
    done < <(cuda_programs nvcc)
    [[ $(uname) == Linux ]] || give_up "nvcc needs Linux: from here, use a remote host"
    say "no nvcc here builds for sm_120: installing NVIDIA's CUDA 13.0 wheels into .venv"
    pip_install 'cuda-toolkit[nvcc,cudart,cccl]==13.0.*'
}

get_cuda_tool() {
    [[ -n $(cuda_programs "$1") ]] && return
    say "installing NVIDIA's $1 wheel into .venv"
    pip_install "nvidia-cuda-$1==13.*"
}

get_cmake() {
    get_programs cmake:cmake ninja:ninja-build
    compgen -G "$venv/wheels/cmake-*.whl" >/dev/null && return
    say "downloading CMake's and ninja's wheels into .venv/wheels, for a host that has neither"
    "$venv/bin/python" -m pip download --quiet --disable-pip-version-check --only-binary :all: \
        --dest "$venv/wheels" cmake ninja >&2
}

# Takes services that a package has just brought along.
turn_off() {
    local name
    for name; do
        if [[ -d /run/systemd/system ]]; then
            as_root systemctl disable --now "$name"
        else
            as_root update-rc.d "$name" disable
            as_root service "$name" stop || true # one that lacks its configuration never started
        fi
    done >&2
}

get_sshd() {
    if ! have sshd; then
        apt_install openssh-server
        say "turning off the ssh service that came with it: the tests start their own, on loopback"
        [[ ! -d /run/systemd/system ]] || turn_off ssh.socket
        turn_off ssh
    fi
    local name
    for name in nss pam; do
        compgen -G "/usr/lib*/lib${name}_wrapper.so" >/dev/null ||
            compgen -G "/usr/lib/*/lib${name}_wrapper.so" >/dev/null ||
            apt_install "lib$name-wrapper"
    done
}

get_slurm() {
    local pair services=()
    for pair in munged:munge slurmctld:slurmctld slurmd:slurmd; do
        have "${pair%:*}" || services+=("${pair#*:}")
    done
    get_programs sbatch:slurm-client
    [[ ${#services[@]} == 0 ]] && return
    apt_install "${services[@]}"
    say "turning off the services that came with it: the tests start their own, on loopback"
    turn_off "${services[@]}"
}

# Takes a program and the conda-forge package that has it. Tests that lack one of these skip.
get_from_conda() {
    local program=$1 package=$2 prefix=$venv/tools/$1
    "$program" --version &>/dev/null && return
    compgen -G "$venv/tools/*/bin/$program" >/dev/null && return
    if ! have micromamba; then
        say "no $program, and no micromamba to get it with: the tests that need it will be skipped"
        return
    fi
    say "installing $package from conda-forge into .venv/tools"
    micromamba create --quiet --yes --prefix "$prefix" \
        --override-channels --channel conda-forge "$package" >&2 ||
        say "could not install $package: the tests that need it will be skipped"
}

get_python39() {
    # pyenv's shim runs only the versions that are selected, but the others are there all the same.
    local python
    for python in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.9*/bin/python3.9; do
        if [[ -x $python ]]; then
            mkdir -p "$venv/tools/pyenv/bin"
            ln -sf "$python" "$venv/tools/pyenv/bin/"
        fi
    done
    get_from_conda python3.9 python=3.9
}

set_up_for_use() {
    get_package "$@"
    get_programs g++:g++ rsync:rsync
    get_nvcc
}

set_up_for_quick_tests() {
    get_package dev
    get_programs git:git
}

set_up_for_tests() {
    set_up_for_use dev
    get_programs ssh:openssh-client chromium:chromium fish:fish git:git make:make strace:strace
    get_programs tcsh:tcsh zsh:zsh podman:podman runc:runc slirp4netns:slirp4netns
    get_sshd
    get_slurm
    get_programs gdb:gdb
    get_cuda_tool cuobjdump
    get_cuda_tool nvdisasm
    get_from_conda cuda-gdb 'cuda-gdb=13'
    get_cmake
    get_python39
    get_from_conda llama-server 'llama.cpp=*=cpu*'
}
