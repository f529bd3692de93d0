//! The commands that change a store without running an agent.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use flock_core::unstable::OperatorBuilder;
use flock_core::unstable::operating::{cancel_for_good, reset_stored_budget};
use flock_stores::PythonImport;

use crate::Exit;
use crate::arguments::Options;
use crate::inspect::cascades_named;
use crate::run::refuse_temporal;
use crate::terminal::{plain, print, tell};

pub(crate) async fn prune(older_than: Duration, flock: OperatorBuilder) -> Exit {
    let before = SystemTime::now().checked_sub(older_than).unwrap_or(SystemTime::UNIX_EPOCH);
    print(format_args!("Cascades removed: {}", flock.maintain().await?.prune(before).await?))
}

pub(crate) async fn cancel(name: &str, flock: OperatorBuilder) -> Exit {
    refuse_temporal(&flock)?;
    let flock = flock.resume_without_running().await?;
    let mut lines = Vec::new();
    for cascade in cascades_named(&flock, name).await? {
        if cancel_for_good(&flock, &cascade).await? {
            lines.push(format!("Cancelled {cascade}"));
        }
    }
    print(plain(if lines.is_empty() { format!("Nothing of {name} is unfinished") } else { lines.join("\n") }))
}

pub(crate) async fn reset_budget(flock: OperatorBuilder) -> Exit {
    refuse_temporal(&flock)?;
    if !reset_stored_budget(&flock.resume_without_running().await?).await? {
        return Err("this flock has no budget of its own on runs, tokens or cost".into());
    }
    print("The flock's budget is reset. `retry` runs again what has failed for lack of it.")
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
