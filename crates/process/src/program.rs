//! Finding a program without starting it.

use rustix::fs::Access;
use std::ffi::OsString;
use std::path::Path;

/// Why `program` would not start in the folder `dir` with `path` as its `PATH`, and what to do about it.
pub fn why_unrunnable(program: &str, dir: &Path, path: Option<OsString>) -> Option<&'static str> {
    let runs = |path: &Path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
    let found = if program.contains('/') {
        runs(&dir.join(program))
    } else {
        let path = path.unwrap_or_else(|| "/bin:/usr/bin".into());
        std::env::split_paths(&path).any(|folder| runs(&dir.join(folder).join(program)))
    };
    (!found).then_some(if program.contains(' ') {
        "no shell splits it, so give each argument as a string of its own"
    } else {
        "install it, make it executable, or give its path"
    })
}
