#!/usr/bin/env bash
# Puts conda-forge's Python for aarch64 and the test requirements into a folder, beside a script
# `python` that runs it under QEMU.
# usage: make_arm_python.sh PYTHON FOLDER
set -euo pipefail
python=$1
folder=$(realpath -m "$2")
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')

micromamba create -qy -p "$folder" -c conda-forge --platform linux-aarch64 "python=$version"
"$python" -m pip install -q --upgrade --target "$folder/lib/python$version/site-packages" \
    --platform manylinux_2_28_aarch64 --only-binary :all: numpy tqdm pytest pytest-xdist

# -0 makes the script sys.executable, so that a test can start another interpreter.
cat > "$folder/python" <<END
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$folder/python" \\
    "$folder/bin/python$version" "\$@"
END
chmod +x "$folder/python"
