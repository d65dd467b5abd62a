//! A real Postfix on loopback, with the strict checks that companies' relays have. It asks no DNS, and passes all
//! that it takes to one other server on loopback.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use tempfile::TempDir;

use super::mail_server::skip;

const POSTFIX: &str = "/usr/sbin/postfix";

pub(crate) struct Postfix {
    pub(crate) port: u16,
    master: Child,
    _folder: TempDir,
}

impl Postfix {
    /// It takes mail from example.org for example.com, where `nobody` does not exist and `greylisted` must wait.
    /// `None`, after saying that the test is skipped, if it cannot be run here.
    pub(crate) async fn start(next_hop: u16) -> Option<Self> {
        Self::with(next_hop, "").await
    }

    /// `settings` are lines of `main.cf`, in place of the usual ones.
    pub(crate) async fn with(next_hop: u16, settings: &str) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        if !Path::new(POSTFIX).exists() || folder.path().metadata().unwrap().uid() != 0 {
            return skip("Postfix is not installed (Debian: postfix), or the tests do not run as root, which it needs");
        }
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        std::fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        std::fs::create_dir(folder.path().join("queue")).unwrap();
        for name in ["main.cf", "master.cf"] {
            let text = std::fs::read_to_string(super::fixtures::path(&format!("smtp/postfix/{name}"))).unwrap();
            let text = text.replace("@FOLDER@", folder.path().to_str().unwrap()).replace("@PORT@", &port.to_string());
            std::fs::write(folder.path().join(name), text.replace("@NEXT_HOP@", &next_hop.to_string())).unwrap();
        }
        let run = |program: &str, arguments: &[&str]| {
            let ran = Command::new(program).arg("-c").arg(folder.path()).args(arguments).output().unwrap();
            assert!(ran.status.success(), "{ran:?}\n{:?}", std::fs::read_to_string(folder.path().join("log")));
            String::from_utf8(ran.stdout).unwrap()
        };
        settings.lines().for_each(|setting| drop(run("/usr/sbin/postconf", &["-e", setting])));
        run(POSTFIX, &["check"]);
        let master = Path::new(run("/usr/sbin/postconf", &["-h", "daemon_directory"]).trim()).join("master");
        // It ends by itself after five minutes, should the tests be killed.
        let master = Command::new(master).arg("-c").arg(folder.path()).args(["-e", "300"]).spawn().unwrap();
        let mut postfix = Self { port, master, _folder: folder };
        while tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_err() {
            assert_eq!(postfix.master.try_wait().unwrap(), None, "Postfix has stopped");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Some(postfix)
    }
}

impl Drop for Postfix {
    /// On SIGTERM it also ends its other processes.
    fn drop(&mut self) {
        let _ = Command::new("sh").args(["-c", &format!("kill {}", self.master.id())]).status();
        let _ = self.master.wait();
    }
}
