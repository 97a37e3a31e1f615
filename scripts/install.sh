#!/bin/sh
# Installs the project and its development tools into .venv, at the versions of constraints.txt.
set -eu
cd "$(dirname "$0")/.."

fail() { echo "Error: $*" >&2; exit 1; }
runs() { "$@" >/dev/null 2>&1; }
is_python() { runs "$1" -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $2))"; }

# The pins are tried on 3.11 to 3.13, so a later Python is the last choice.
find_python() {
    for newest in 13 99; do
        for name in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.14 python}; do
            if is_python "$name" "$newest"; then echo "$name"; return; fi
        done
    done
    fail "fraudstream needs Python 3.11 or later, and found none${PYTHON:+ at $PYTHON}." \
        "Install one, or name it: make demo PYTHON=/path/to/python3.12"
}

if ! is_python .venv/bin/python 99; then
    python=$(find_python)
    "$python" -m venv --clear --without-pip .venv
fi

if ! runs .venv/bin/uv --version; then
    uv=$(grep '^uv==' constraints.txt)
    python=$(.venv/bin/python -c 'import sys; print(sys._base_executable)')
    # Debian and Ubuntu ship Python without ensurepip, and any other installer will do as well.
    if runs .venv/bin/python -m ensurepip; then
        .venv/bin/python -m pip install --quiet --disable-pip-version-check "$uv"
    elif runs "$python" -m pip --python .venv/bin/python list; then
        "$python" -m pip --python .venv/bin/python install --quiet "$uv"
    elif runs uv --version; then
        uv pip install --quiet --python .venv/bin/python "$uv"
    else
        fail "$python has neither ensurepip nor pip. On Debian or Ubuntu: apt install python3-venv"
    fi
fi

# uv does not read pip's settings, where a company's mirror is usually named.
index=${PIP_INDEX_URL:-$(.venv/bin/python -m pip config get global.index-url 2>/dev/null || true)}
if [ -n "$index" ] && [ -z "${UV_DEFAULT_INDEX:-}${UV_INDEX_URL:-}" ]; then
    export UV_DEFAULT_INDEX="$index"
fi

install() {
    .venv/bin/uv pip install --python .venv/bin/python --constraints constraints.txt \
        --editable . --group dev --compile-bytecode "$@"
}

# PyPI's torch for Linux brings gigabytes of CUDA libraries that are never used.
case $(echo "${FRAUDSTREAM_OFFLINE:-}" | tr '[:upper:]' '[:lower:]') in
    "" | 0 | f | false | n | no | off)
        install --torch-backend=cpu && exit
        echo "The CPU build of torch could not be installed. Taking the package index's." >&2
        ;;
esac
install
