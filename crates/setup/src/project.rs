//! What an application's folder says about it. Nothing in it is run.

use crate::Error;
use crate::library::{LIBRARIES, Language, Library};
use crate::process::Process;
use std::collections::BTreeSet;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

const LARGEST_FILE: u64 = 1 << 20;
const PACKAGE_FILES: [(&str, Language); 8] = [
    ("Gemfile", Language::Ruby),
    ("gems.rb", Language::Ruby),
    ("requirements.txt", Language::Python),
    ("requirements/base.txt", Language::Python),
    ("requirements/production.txt", Language::Python),
    ("pyproject.toml", Language::Python),
    ("Pipfile", Language::Python),
    ("package.json", Language::Node),
];

pub struct Project {
    folder: PathBuf,
    /// Every word of the package files, which spares a parser for each format.
    words: BTreeSet<(Language, String)>,
}

impl Project {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let mut project = Self { folder: folder.into(), words: BTreeSet::new() };
        for (name, language) in PACKAGE_FILES {
            let text = project.file(name)?.unwrap_or_default().to_lowercase();
            let code = text.lines().filter_map(|line| line.split('#').next());
            let words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)));
            project.words.extend(words.map(|word| (language, word.to_owned())));
        }
        Ok(project)
    }

    /// The job library that the application most likely uses.
    pub fn library(&self) -> Option<&'static Library> {
        LIBRARIES.iter().find(|library| self.has_any(library.language, library.packages))
    }

    pub fn has_web_framework(&self) -> bool {
        self.has_any(Language::Ruby, &["rails", "railties", "sinatra", "hanami", "roda", "puma"])
            || self.has_any(Language::Python, &["django", "flask", "fastapi", "starlette", "gunicorn"])
            || self.has_any(Language::Node, &["express", "fastify", "koa", "next", "nestjs"])
    }

    pub fn procfile(&self) -> Result<Vec<Process>, Error> {
        let text = self.file("Procfile")?.unwrap_or_default();
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let entries = text.lines().filter_map(|line| line.split_once(':')).map(|(name, run)| (name.trim(), run.trim()));
        let mut processes: Vec<Process> = Vec::new();
        for (name, command) in entries.filter(|(name, command)| is_name(name) && !command.is_empty()) {
            // The last line with a name wins.
            processes.retain(|earlier| earlier.name != name);
            processes.push(Process { name: name.into(), command: Some(command.into()), ..Process::default() });
        }
        Ok(processes)
    }

    /// The app of the git remote that `heroku create` adds.
    pub fn heroku_app(&self) -> Result<Option<String>, Error> {
        let config = self.file(".git/config")?.unwrap_or_default();
        let app = |line: &str| Some(line.split_once("git.heroku.com/")?.1.trim().strip_suffix(".git")?.to_owned());
        let apps: Vec<String> = config.lines().filter_map(app).collect();
        // With a staging and a production remote, there is no telling which is meant.
        Ok(<[String; 1]>::try_from(apps).ok().map(|[app]| app))
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    pub fn file(&self, name: &str) -> Result<Option<String>, Error> {
        let (path, mut bytes) = (self.folder.join(name), Vec::new());
        match std::fs::File::open(&path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
            Err(error) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => Ok(None),
            Err(error) => Err(Error(format!("cannot read {}: {error}", path.display()))),
            Ok(size) if size as u64 > LARGEST_FILE => Err(Error(format!("{} is larger than 1 MiB", path.display()))),
            Ok(_) => Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())),
        }
    }

    fn has_any(&self, language: Language, packages: &[&str]) -> bool {
        packages.iter().any(|package| self.words.contains(&(language, (*package).to_owned())))
    }
}
