# What the scripts in this folder share.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/narrowcast"
oldest_rust=1.94.0

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

apt_get() {
    $([ "$(id -u)" = 0 ] || echo sudo) apt-get -qq --no-install-recommends "$@" >/dev/null
}

# Installs the oldest supported Rust with the target $1, and makes it the one that `cargo` runs.
use_oldest_rust() {
    if command -v micromamba >/dev/null; then
        local toolchain="$cache/rust-$oldest_rust-$1"
        [ -x "$toolchain/bin/cargo" ] ||
            micromamba create --yes --quiet --prefix "$toolchain" --channel conda-forge --no-deps \
                "rust=$oldest_rust" "rust-std-x86_64-unknown-linux-gnu=$oldest_rust" "rust-std-$1=$oldest_rust"
        export PATH="$toolchain/bin:$PATH"
    else
        rustup toolchain install "$oldest_rust" --profile minimal --component clippy --target "$1"
        export RUSTUP_TOOLCHAIN="$oldest_rust"
    fi
}
