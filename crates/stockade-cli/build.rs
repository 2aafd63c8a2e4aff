//! Much of a short run is spent paging the binary in. In the order of their names, the functions of
//! one module lie together, and a run touches fewer pages.

fn main() {
    let has = |name, value| std::env::var(name).is_ok_and(|it| it == value);
    if has("CARGO_CFG_TARGET_OS", "linux") && has("PROFILE", "release") {
        println!("cargo::rustc-link-arg-bins=-Wl,--sort-section=name");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
