//! The commands that change a store without running an agent.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use flock_core::unstable::OperatorBuilder;
use flock_stores::PythonImport;

use crate::Exit;
use crate::arguments::Options;
use crate::terminal::{print, tell};

pub(crate) async fn prune(older_than: Duration, flock: OperatorBuilder) -> Exit {
    let before = SystemTime::now().checked_sub(older_than).unwrap_or(SystemTime::UNIX_EPOCH);
    print(format_args!("Cascades removed: {}", flock.maintain().await?.prune(before).await?))
}

pub(crate) async fn import(
    path: PathBuf,
    names: Vec<(String, String)>,
    options: &Options,
    flock: OperatorBuilder,
) -> Exit {
    let import = names.into_iter().fold(PythonImport::new(path), |import, (old, new)| import.rename(old, new));
    let imported = import.run(&options.with_durable_store(flock).await?.maintain().await?).await?;
    imported.skipped.iter().for_each(tell);
    print(format_args!(
        "Artifacts copied {}, known already {}, left out {}",
        imported.new,
        imported.known,
        imported.skipped.len()
    ))?;
    Ok(if imported.skipped.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
