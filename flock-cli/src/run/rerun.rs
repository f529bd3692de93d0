//! `rerun`: runs a stored cascade again, and leaves the store's other unfinished work as it is.

use std::sync::Arc;

use clap::Args;
use flock_core::unstable::OperatorBuilder;
use flock_core::{ArtifactId, CorrelationId};
use serde_json::Value;

use super::lines::RecordLines;
use super::{refuse_temporal, supervise};
use crate::Exit;
use crate::inspect::{cascades_named, describe_rerun};
use crate::reuse::split_cascade;
use crate::terminal::tell;

#[derive(Args)]
pub(crate) struct Rerun {
    /// A correlation id
    cascade: String,
    /// Executes this agent again, and what follows from it. It may repeat
    #[arg(long, value_name = "AGENT")]
    from: Vec<String>,
    /// Gives an artifact another value, and executes what follows from it. It may repeat
    #[arg(long, num_args = 2, value_names = ["ARTIFACT", "JSON"], allow_negative_numbers = true)]
    replace: Vec<String>,
}

pub(crate) async fn rerun(Rerun { cascade: name, from, replace }: Rerun, mut flock: OperatorBuilder) -> Exit {
    refuse_temporal(&flock)?;
    let replacements = replace.as_chunks().0.iter().map(parse_replacement).collect::<Result<Vec<_>, _>>()?;
    let mut lines = RecordLines::InIds;
    if let Some(mut ledger) = flock.keep_ledger()? {
        let is_named = |cascade: &CorrelationId| *cascade == *name || split_cascade(cascade).0 == name;
        let unfinished = ledger.lead().await?;
        ledger.set_aside(unfinished.iter().filter(|work| !work.cascades.iter().any(is_named)));
        lines = RecordLines::Noted(Arc::new(ledger));
    }
    supervise(flock, lines, "`retry` with the id of the rerun", async |access, monitor| {
        let flock = access.flock();
        let newest = cascades_named(flock, &name).await?.pop().unwrap_or_else(|| name.as_str().into());
        let again = access.begin_rerun(newest, &from, replacements).await?;
        if let Some(rerun) = flock.status(&again).await?.rerun_of() {
            tell(format_args!("{again}: {}", describe_rerun(rerun)));
        }
        if access.continue_rerun(&again).await? {
            monitor.complain(None, &again, "the later publishes wait, and `retry` with this id goes on with them");
        }
        Ok(())
    })
    .await
}

fn parse_replacement([id, json]: &[String; 2]) -> Result<(ArtifactId, Value), String> {
    let value = json.parse().map_err(|error| format!("the value for `{id}` is not JSON: {error}"))?;
    Ok((id.into(), value))
}
