# `in_release_form COMMAND...` runs a Cargo command that builds the release form of `stockade`:
# small, statically linked, and so the quickest to start.

target=$(rustc --print host-tuple)

# With the target named, the flags stay off build scripts and macros, which cannot be static.
in_release_form() {
    subcommand=$1 && shift
    RUSTFLAGS='-C target-feature=+crt-static' \
        cargo "$subcommand" --locked --profile dist --target "$target" "$@"
}
