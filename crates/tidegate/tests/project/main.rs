//! What ARCHITECTURE.md promises about the crates, and the files that deploy tidegate.

use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use tidegate_fakes::Kube;
use tidegate_testkit::{Tidegate, repository, run, tool, wait_until};

const IO_LIBRARIES: [&str; 8] = ["tokio", "sqlx", "redis", "reqwest", "ureq", "hyper", "axum", "kube"];

fn cargo(arguments: &[&str]) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    run(cargo
        .args(arguments)
        .arg("--locked")
        .env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION")
        .current_dir(repository("")))
}

/// The crates that building one brings in by default.
fn tree(package: &str) -> BTreeSet<String> {
    let tree = cargo(&["tree", "--package", package, "--edges", "normal,build", "--prefix", "none"]);
    tree.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn each_crate_knows_only_what_its_row_allows() {
    let page = std::fs::read_to_string(repository("ARCHITECTURE.md")).unwrap();
    let rows = page
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let rows: BTreeMap<_, _> =
        rows.map(|cells| (format!("tidegate-{}", cells[1].trim_matches('`')), (cells[3], cells[4]))).collect();
    let metadata: Value = serde_json::from_str(&cargo(&["metadata", "--format-version", "1", "--no-deps"])).unwrap();
    let published = metadata["packages"].as_array().unwrap().iter().filter(|package| package["publish"].is_null());
    for package in published.filter(|package| package["name"] != "tidegate") {
        let name = package["name"].as_str().unwrap();
        let (must_not_know, may_use) =
            rows.get(name).unwrap_or_else(|| panic!("{name} needs a row in ARCHITECTURE.md"));
        for dependency in
            package["dependencies"].as_array().unwrap().iter().filter(|dependency| dependency["kind"] != "dev")
        {
            let dependency = dependency["name"].as_str().unwrap();
            let is_allowed = match dependency.strip_prefix("tidegate-") {
                Some(ours) => may_use.contains(&format!("`{ours}`")),
                None => !(must_not_know.contains("(pure)") && IO_LIBRARIES.contains(&dependency)),
            };
            assert!(is_allowed, "{name} may not depend on {dependency}");
        }
    }
}

#[test]
fn the_crates_that_applications_embed_stay_light() {
    for package in ["tidegate-agent", "tidegate-gate"] {
        let crates = tree(package);
        assert!(crates.len() <= 70, "{package} brings in {} crates", crates.len());
        assert!(
            !crates
                .iter()
                .any(|name| ["tokio ", "sqlx ", "axum ", "reqwest "].iter().any(|heavy| name.starts_with(heavy))),
            "{crates:?}"
        );
    }
}

#[test]
fn the_build_needs_neither_cmake_nor_openssl() {
    let crates = tree("tidegate");
    assert!(
        !crates
            .iter()
            .any(|name| ["aws-lc-sys ", "cmake ", "openssl-sys "].iter().any(|native| name.starts_with(native)))
    );
    assert_eq!(crates.iter().filter(|name| name.starts_with("rustls v")).count(), 1);
}

#[test]
#[ignore = "slow: needs kube-apiserver"]
fn the_kubernetes_manifests_apply_and_their_role_can_scale() {
    let kube = Kube::start();
    kube.create("Deployment", "worker", 1);
    kube.apply(&std::fs::read_to_string(repository("deploy/kubernetes.yaml")).unwrap());
    let config = "[service.worker]\nkind = \"worker\"\nmax_wait = \"30s\"\nmin = 3\nmax = 10\nplatform.kubernetes.deployment = \"worker\"";
    let mut tidegate = Tidegate::new(env!("CARGO_BIN_EXE_tidegate"), config)
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", &kube.port().to_string())
        .env("TIDEGATE_SERVICE_ACCOUNT_DIR", kube.mount("tidegate").to_str().unwrap());
    tidegate.start();
    wait_until("three replicas", 60, || kube.replicas("deployment/worker") == 3);
    wait_until("tidegate's own pod to be admitted", 60, || kube.kubectl(&["get", "pods"]).contains("tidegate-"));
}

#[test]
#[ignore = "slow: needs actionlint"]
fn the_release_workflow_passes_its_linter() {
    assert_eq!(run(Command::new(tool("conda/bin/actionlint")).current_dir(repository(""))), "");
}
