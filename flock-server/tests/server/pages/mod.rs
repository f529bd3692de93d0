//! The pages in Chromium. Each module starts the servers for the script of its name in `tests/pages`.

mod api;
mod forms;
mod tour;
mod traces;

use crate::shop::Serving;

pub(crate) async fn run_script(name: &str, servers: &[&Serving]) {
    let mut node = std::process::Command::new("node");
    node.arg(format!("tests/pages/{name}.cjs")).args(servers.iter().map(|it| it.address.port().to_string()));
    assert!(tokio::task::spawn_blocking(move || node.status()).await.unwrap().unwrap().success());
}
