//! Notes the compiler's version, which the agent reports as its runtime.

use std::process::Command;

fn main() {
    let rustc = std::env::var_os("RUSTC").expect("Cargo sets RUSTC");
    let output = Command::new(rustc).arg("--version").output().expect("the compiler runs");
    let version = String::from_utf8_lossy(&output.stdout);
    println!("cargo::rustc-env=RUST_VERSION={}", version.split(' ').nth(1).unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
}
