//! Clients generated from the OpenAPI document, type-checked, and run against a server.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::process::Command;

use super::TestServer;
use crate::harness::{Database, Ran, skip};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// One language's tools, and a folder with the document and the program that uses its client.
struct Workspace {
    tools: PathBuf,
    folder: TempDir,
}

impl Workspace {
    async fn new(language: &str, program: &str, server: &TestServer) -> Option<Self> {
        let installed = Ran::of(Command::new(format!("{ROOT}/scripts/install-generators")).arg(language)).await;
        if !installed.success {
            skip(&format!("scripts/install-generators {language} failed: {}", installed.stderr.trim()));
            return None;
        }
        // Inside the tools' folder, Node.js finds their packages.
        let tools = PathBuf::from(installed.stdout.trim());
        let folder = TempDir::with_prefix_in("client-", &tools).unwrap();
        std::fs::write(folder.path().join("openapi.json"), server.get("/openapi.json").await.text).unwrap();
        std::fs::copy(Path::new(ROOT).join("fixtures/clients").join(program), folder.path().join(program)).unwrap();
        Some(Self { tools, folder })
    }

    /// `line` is split at its spaces.
    async fn run(&self, line: &str) -> String {
        let path = format!("{0}/bin:{0}/node_modules/.bin:{1}", self.tools.display(), std::env::var("PATH").unwrap());
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = Command::new(program);
        Ran::of(command.args(arguments.split(' ')).env("PATH", path).current_dir(&self.folder)).await.succeeded()
    }
}

#[tokio::test]
async fn a_generated_python_client_works() {
    let database = Database::sqlite();
    let server = TestServer::on(&database).await;
    let Some(workspace) = Workspace::new("python", "journey.py", &server).await else { return };
    // It warns of each route or schema that it leaves out.
    let options = "--path openapi.json --meta none --output-path remito_client --fail-on-warning";
    workspace.run(&format!("openapi-python-client generate {options}")).await;
    // The generator's own `__exit__` fails this check, whatever the document says.
    let exception = "[mypy]\n[mypy-remito_client.client]\ndisable_error_code = arg-type\n";
    std::fs::write(workspace.folder.path().join("mypy.ini"), exception).unwrap();
    let checked = workspace.run("mypy --strict journey.py remito_client").await;
    assert!(checked.starts_with("Success"), "{checked}");
    workspace.run(&format!("python journey.py {} {}", server.url, server.token)).await;
    assert_eq!([server.count("SENT").await, server.count("CANCELLED").await], [1, 1]);
}

#[tokio::test]
async fn a_generated_typescript_client_works() {
    let database = Database::sqlite();
    let server = TestServer::on(&database).await;
    let Some(workspace) = Workspace::new("typescript", "journey.mts", &server).await else { return };
    workspace.run("openapi-typescript openapi.json --output remito.d.mts").await;
    workspace.run("tsc --strict --noUncheckedIndexedAccess --target es2022 --module nodenext journey.mts").await;
    workspace.run(&format!("node journey.mjs {} {}", server.url, server.token)).await;
    assert_eq!([server.count("SENT").await, server.count("CANCELLED").await], [1, 1]);
}
