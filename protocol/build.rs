//! Tells the `trace` package where this crate's source is, since that compiles it into the agent's library.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::rerun-if-changed=build.rs\ncargo::metadata=source={folder}/src");
}
