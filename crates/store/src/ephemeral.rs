//! Hosts whose disks do not last.

use crate::location::Location;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A variable that each host sets, its name, and what it calls a lasting disk if it has any.
const HOSTS: [(&str, &str, Option<&str>); 4] = [
    ("DYNO", "Heroku", None),
    ("RAILWAY_SERVICE_ID", "Railway", Some("volume")),
    ("RENDER_SERVICE_ID", "Render", Some("disk")),
    ("FLY_APP_NAME", "Fly.io", Some("volume")),
];

/// What to tell the operator at start-up, if this is SQLite on a disk that the host will throw away.
pub fn ephemeral_disk_warning(url: &str) -> Option<String> {
    let Ok(Location::File(path)) = Location::parse(url) else { return None };
    warning(|variable| std::env::var_os(variable).is_some(), is_on_own_mount(&path))
}

fn is_on_own_mount(path: &Path) -> bool {
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    let nearest = std::path::absolute(path).ok().and_then(|path| path.ancestors().find_map(device));
    nearest != device(Path::new("/"))
}

fn warning(is_set: impl Fn(&str) -> bool, is_on_own_mount: bool) -> Option<String> {
    let (_, host, volume) = HOSTS.into_iter().find(|(variable, ..)| is_set(variable))?;
    let other_way = match volume {
        Some(_) if is_on_own_mount => return None,
        Some(volume) => format!(", or to a file on a mounted {volume}"),
        None => String::new(),
    };
    Some(format!(
        "{host} discards this disk at each deploy or restart, and with it the SQLite database: history, learned state, \
        settings, tokens and gates. Set `server.database` to a postgres:// URL{other_way}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_disk_that_will_be_lost_is_warned_of() {
        let on = |host: &str, is_mounted| warning(|variable| variable == host, is_mounted);
        assert_eq!(on("HOME", false), None);
        assert_eq!(on("FLY_APP_NAME", true), None);
        assert!(on("RENDER_SERVICE_ID", false).unwrap().ends_with("or to a file on a mounted disk"));
        assert!(on("RAILWAY_SERVICE_ID", false).unwrap().starts_with("Railway"));
        assert!(on("DYNO", true).unwrap().ends_with("postgres:// URL"));
    }
}
