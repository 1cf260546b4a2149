//! A target on any platform, with the means to disturb it.

use serde_json::json;
use std::path::PathBuf;
use tempfile::TempDir;
use tidegate_fakes::{Fake, Mishap, TOKEN};
use tidegate_fleet::{Fleet, Fleets};
use tidegate_platforms::PlatformConfig;

pub const WORKER: &str = "worker";

const READ: &str = r#"[ -e outage ] && exit "$(cat outage)"
    printf '{"replicas":%s,"ready":%s,"deploying":%s}' "$(cat count)" "$(cat count)" "$(cat deploying)""#;
const SET: &str = r#"[ -e refuse ] && rm refuse && exit 65
    [ "$(cat deploying)" = true ] && exit 75
    echo "$TIDEGATE_COUNT" > next && mv next count
    [ ! -e lose ] || { rm lose; exit 1; }"#;

pub enum Stage {
    Hosted(Fake),
    Command(TempDir),
    Local,
}

impl Stage {
    /// The target has two replicas, unless it is local.
    pub fn new(platform: &str) -> Self {
        match platform {
            "local" => Self::Local,
            "command" => {
                let stage = Self::Command(TempDir::new().unwrap());
                stage.set_count(2);
                stage.set_deploying(false);
                stage
            }
            hosted => Self::Hosted(Fake::start(hosted, &[("other", 3), (WORKER, 2)])),
        }
    }

    pub fn config(&self, target: &str, token: &str) -> PlatformConfig {
        let settings = match self {
            Self::Hosted(fake) => fake.settings(target, token),
            Self::Command(folder) => {
                json!({"command": {"read": ["sh", "-c", READ], "set": ["sh", "-c", SET], "dir": folder.path()}})
            }
            Self::Local => json!({"local": {"command": ["sleep", "600"]}}),
        };
        serde_json::from_value(settings).unwrap()
    }

    pub fn open(&self) -> Fleet {
        self.open_as(WORKER, TOKEN)
    }

    pub fn open_as(&self, target: &str, token: &str) -> Fleet {
        Fleets::default().open(&self.config(target, token), target).unwrap()
    }

    pub fn fake(&self) -> &Fake {
        let Self::Hosted(fake) = self else { panic!("this platform has no API") };
        fake
    }

    /// As the platform itself has it.
    pub fn count(&self) -> u32 {
        match self {
            Self::Hosted(fake) => fake.count(WORKER),
            _ => std::fs::read_to_string(self.file("count")).unwrap().trim().parse().unwrap(),
        }
    }

    pub fn set_count(&self, count: u32) {
        match self {
            Self::Hosted(fake) => fake.edit(WORKER, |target| target.count = count),
            _ => self.write("count", count),
        }
    }

    pub fn set_deploying(&self, deploying: bool) {
        match self {
            Self::Hosted(fake) => fake.edit(WORKER, |target| target.deploying = deploying),
            _ => self.write("deploying", deploying),
        }
    }

    pub fn refuse_next_write(&self) {
        match self {
            Self::Hosted(fake) => fake.world().next_writes.push_back(Mishap::Status(422)),
            _ => self.write("refuse", ""),
        }
    }

    pub fn lose_next_reply(&self) {
        match self {
            Self::Hosted(fake) => fake.world().next_writes.push_back(Mishap::LoseReply),
            _ => self.write("lose", ""),
        }
    }

    /// Makes a command's `read` end with this status.
    pub fn exit_with(&self, status: u8) {
        if let Self::Command(_) = self {
            self.write("outage", status);
        }
    }

    fn write(&self, name: &str, value: impl ToString) {
        std::fs::write(self.file("draft"), value.to_string()).unwrap();
        std::fs::rename(self.file("draft"), self.file(name)).unwrap();
    }

    fn file(&self, name: &str) -> PathBuf {
        let Self::Command(folder) = self else { panic!("this platform has no files") };
        folder.path().join(name)
    }
}
