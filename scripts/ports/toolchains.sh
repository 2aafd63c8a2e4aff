# shellcheck shell=sh
# Sourced by check-ports and test-wine: gets the standard libraries of other systems.

mkdir -p "${CARGO_TARGET_DIR:-target}/tmp/ports"
ports=$(cd "${CARGO_TARGET_DIR:-target}/tmp/ports" && pwd)

# conda_packages DIRECTORY PACKAGE...
conda_packages() {
    directory=$1
    shift
    [ ! -e "$directory/complete" ] || return 0
    rm -rf "$directory"
    micromamba create --yes --quiet --no-deps --prefix "$directory" --channel conda-forge "$@" >&2
    touch "$directory/complete"
}

# Whether rustup should provide TARGET: it has already, or there is no micromamba.
by_rustup() {
    [ ! -d "$(rustc --print target-libdir --target "$1")" ] || return 0
    ! command -v micromamba > /dev/null && rustup target add "$1"
}

# Lets cargo build for Windows.
use_windows() {
    by_rustup x86_64-pc-windows-msvc && return
    version=$(rustc --version | cut -d ' ' -f 2)
    conda_packages "$ports/windows-$version" "rust-std-x86_64-pc-windows-msvc=$version"
    export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot $ports/windows-$version"
}

# Lets cargo check for macOS. conda-forge lacks that library for Rust 1.95, so this is all of 1.96.
use_macos() {
    by_rustup aarch64-apple-darwin && return
    conda_packages "$ports/macos" rust=1.96.0 rust-std-aarch64-apple-darwin=1.96.0 \
        "rust-std-$(rustc --print host-tuple)=1.96.0"
    export PATH="$ports/macos/bin:$PATH" CARGO_TARGET_DIR="$ports/macos-target"
    export RUSTC="$ports/macos/bin/rustc"
}
