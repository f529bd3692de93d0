//! Which runs may share what an engine has cached of their prompts.
//!
//! A hit shows, in time and in usage, that an earlier prompt began with the same words. So only runs that work for the
//! same party, on data of the same visibility, have the same scope.

use std::collections::BTreeSet;

use crate::data::artifact::EXTERNAL;
use crate::data::lineage::Lineage;
use crate::store::{Query, owner_of};
use crate::{Ctx, Result, Visibility};

/// A text that is equal for two runs only if each may learn how the other's prompts begin.
#[allow(clippy::missing_errors_doc, reason = "not public API")]
pub async fn cache_scope(ctx: &Ctx) -> Result<String> {
    let services = &ctx.services;
    let visibility = ctx.run.visibility(services.clock.now());
    let party = if visibility.owner().is_some() || ctx.principal().is_some() {
        // The rest of the scope names the tenant.
        String::new()
    } else if services.is_isolated() && !services.is_sandbox() {
        // Nothing says whether two requests without a principal come from the same person.
        format!("request {}", ctx.run.lineage.outermost())
    } else {
        match publishing_tenant(ctx).await? {
            Some(tenant) => format!("tenant {tenant}"),
            None => format!("run {}", ctx.run_id()),
        }
    };
    Ok(format!("{:?}", (services.id, ctx.tenant(), ctx.principal(), visibility, party)))
}

/// The tenant that has published into the run's cascades, which need not be in the visibility that it chose. The name
/// is empty if none has. `None` if several have, or if that cannot be told.
async fn publishing_tenant(ctx: &Ctx) -> Result<Option<String>> {
    let store = ctx.services.store();
    let mut tenants = BTreeSet::new();
    for cascade in Lineage::real_cascades([&*ctx.run.lineage]).into_iter().filter(|cascade| !cascade.is_call()) {
        let publishes =
            store.artifacts(&Query::new().correlation_id(cascade).produced_by(EXTERNAL).on_own_board()).await?;
        // Retention may have dropped the first publish, but keeps its header.
        let first = store.first_artifact_of(cascade).await?;
        for publish in publishes.iter().chain(&first) {
            match owner_of(publish).filter(|owner| !owner.is_empty()) {
                Some(tenant) => _ = tenants.insert(tenant.to_owned()),
                // A reply does not record who has made it.
                None if !publish.parents().is_empty() && *publish.visibility() != Visibility::Public => {
                    return Ok(None);
                }
                None => {}
            }
        }
    }
    Ok((tenants.len() <= 1).then(|| tenants.pop_first().unwrap_or_default()))
}
