//! Checks every configuration, command and link in the docs.

use crate::Cli;
use clap::Parser;
use std::path::{Path, PathBuf};
use std::process::Command;
use tidegate_config::Config;
use tidegate_testkit::{repository, run};

fn pages() -> Vec<(PathBuf, String)> {
    let listed =
        run(Command::new("git").args(["ls-files", "-co", "--exclude-standard", "*.md"]).current_dir(repository("")));
    listed.lines().map(|path| (path.into(), std::fs::read_to_string(repository(path)).unwrap())).collect()
}

/// Each fenced block in a language, with its page.
fn blocks(language: &str) -> Vec<(PathBuf, String)> {
    let within = |(page, text): (PathBuf, String)| {
        let fenced =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        fenced.map(|block| (page.clone(), block.to_owned())).collect::<Vec<_>>()
    };
    pages().into_iter().flat_map(within).collect()
}

/// A plausible value for any variable.
fn variable(name: &str) -> Option<String> {
    let has = |part| name.contains(part);
    Some(match () {
        () if has("URL") && (has("REDIS") || has("BROKER")) => "redis://127.0.0.1".into(),
        () if has("DATABASE") && has("URL") => "postgres://127.0.0.1/app".into(),
        () if has("URL") => format!("https://app.example/{name}"),
        () => format!("0123456789-0123456789-{name}"),
    })
}

#[track_caller]
fn assert_none(faults: impl Iterator<Item = String>) {
    let faults: Vec<String> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_configuration_loads() {
    let manifest = std::fs::read_to_string(repository("deploy/kubernetes.yaml")).unwrap();
    let mounted = manifest.split("tidegate.toml: |").nth(1).unwrap().split("---").next().unwrap();
    let configs = [blocks("toml"), vec![("deploy/kubernetes.yaml".into(), mounted.into())]].concat();
    assert!(configs.len() > 30);
    let load = |(page, text): &(PathBuf, String)| Config::parse(&page.to_string_lossy(), text, &variable).err();
    assert_none(configs.iter().filter_map(load).map(|error| error.to_string()));
}

#[test]
fn every_command_parses() {
    let mut commands = Vec::new();
    for (page, block) in blocks("sh") {
        for line in block.replace("\\\n", " ").replace("cargo run --release --", "tidegate").lines() {
            let words = shlex::split(line).unwrap_or_default();
            for command in words.split(|word| ["|", "&&", "&", ">", "<", ">>"].contains(&word.as_str())) {
                let command: Vec<String> = command.iter().skip_while(|word| word.contains('=')).cloned().collect();
                commands.extend(
                    command.first().is_some_and(|program| program == "tidegate").then(|| (page.clone(), command)),
                );
            }
        }
    }
    assert!(commands.len() > 30);
    let parse = |(page, command): &(PathBuf, Vec<String>)| {
        let error = Cli::try_parse_from(command).err().filter(clap::Error::use_stderr)?;
        Some(format!("{}: {}: {error}", page.display(), command.join(" ")))
    };
    assert_none(commands.iter().filter_map(parse));
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .replace(' ', "-")
    };
    let exists = |page: &Path, link: &str| {
        let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
        let path = repository("").join(if file.is_empty() { page.into() } else { page.with_file_name(file) });
        let headings = std::fs::read_to_string(&path).unwrap_or_default();
        path.exists()
            && (wanted.is_empty() || headings.lines().any(|line| line.starts_with('#') && anchor(line) == wanted))
    };
    let pages = pages();
    let links = pages.iter().flat_map(|(page, text)| {
        text.split("](").skip(1).filter_map(move |rest| Some((page, rest.split_once(')')?.0)))
    });
    let broken = links.filter(|(page, link)| !link.contains("://") && !exists(page, link));
    assert_none(broken.map(|(page, link)| format!("{}: {link}", page.display())));
}
