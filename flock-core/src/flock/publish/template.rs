//! Checks the options of a publish, and makes the header and the change of each of its artifacts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::options::{PublishOptions, check_limits};
use super::reply::ReplyContext;
use crate::agent::events::followers::FollowerKey;
use crate::agent::trace::ParentSpan;
use crate::base::clock::Time;
use crate::data::artifact::{Header, Metadata};
use crate::data::lineage::{HandleLoop, Lineage};
use crate::data::text_limit::check_text;
use crate::data::types::{TypeInfo, name_clash_message};
use crate::runtime::Runtime;
use crate::spec::VisibilitySpec;
use crate::store::{Change, ChangeKind, PublishDetails, Publisher};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, Visibility};

/// The order of an uncorrelated publish, which is always the first of its cascade.
const FIRST_ORDER: u64 = 1;

/// The checked [`PublishOptions`] of one call: what all its artifacts have in common.
pub(super) struct ArtifactTemplate<'a> {
    pub(super) runtime: &'a Arc<Runtime>,
    /// With `None`, each artifact starts a new cascade.
    pub(super) cascade: Option<CorrelationId>,
    /// Whether `cascade` may exist already.
    pub(super) chose_cascade: bool,
    /// Includes the resolved visibility. `None` if all of it is the default.
    pub(super) metadata: Option<Arc<Metadata>>,
    trace_parent: Option<Box<ParentSpan>>,
    principal: Option<Arc<String>>,
    /// `None` unless a run publishes.
    handle_loop: Option<Arc<HandleLoop>>,
    pub(super) reply: Option<Box<ReplyContext>>,
    /// Set by the first change, since only the first value of a call can begin a turn of its cascade.
    pub(super) has_begun_turn: AtomicBool,
    /// `None` if the program that holds the flock publishes, and for no tenant.
    pub(super) publisher: Option<Box<Publisher>>,
    pub(super) id_is_unique: bool,
    followers: [Option<FollowerKey>; 2],
}

impl<'a> ArtifactTemplate<'a> {
    /// Checks that this type may be published with these options. `reply_to` must have been resolved.
    pub(super) fn new(runtime: &'a Arc<Runtime>, info: &TypeInfo, mut options: PublishOptions) -> Result<Self> {
        if let Some(call) = options.cascade.as_ref().filter(|cascade| cascade.is_call()) {
            return Err(Error::Refused(format!("`{call}` is a call of an inner workflow, which takes no publishes")));
        }
        if runtime.matcher.has_name_clash(info) {
            return Err(Error::Refused(name_clash_message(info.name)));
        }
        let declared_visibility = match runtime.settings.workflow {
            Some(workflow) => workflow.input_visibility(info).ok_or_else(|| {
                Error::Refused(format!("`{}` is not an input of the workflow `{}`", info.name, workflow.name))
            })?,
            None => VisibilitySpec::Public,
        };
        if let Some(reason) = options.visibility.as_ref().and_then(|asked| asked.publish_error(false)) {
            return Err(Error::Refused(reason.to_owned()));
        }
        check_limits(options.cascade.as_ref(), &options.metadata)?;

        let is_plain = matches!(declared_visibility, VisibilitySpec::Public)
            && options.visibility.is_none()
            && options.metadata.is_untouched()
            && options.authenticated_caller.is_none();
        let (metadata, publisher) = if is_plain {
            (None, None)
        } else {
            let (metadata, publisher) = resolve_metadata(runtime, declared_visibility, &mut options)?;
            (metadata.into_shared(), publisher.map(Box::new))
        };

        Ok(Self {
            runtime,
            chose_cascade: options.chose_cascade(),
            cascade: options.cascade,
            metadata,
            trace_parent: options.trace_parent,
            principal: options.principal,
            handle_loop: runtime.count_publish_of_run()?,
            reply: options.reply,
            has_begun_turn: AtomicBool::new(options.continues_turn),
            publisher,
            id_is_unique: options.id_is_unique,
            followers: [options.follower, options.listener],
        })
    }

    /// Makes the header of one artifact, and generates the ids that the publisher did not choose.
    pub(super) fn header(&self, info: &'static TypeInfo, id: Option<ArtifactId>) -> Header {
        let now = self.runtime.clock.now();
        let id = id.unwrap_or_else(|| ArtifactId::generate(now));

        let mut lineage = match &self.reply {
            Some(reply) => reply.lineage.clone(),
            None => Lineage::new(self.cascade.clone().unwrap_or_else(|| CorrelationId::generate(now))),
        };
        let order = if self.cascade.is_some() { next_order(now) } else { FIRST_ORDER };
        self.runtime.plan.add_publish_branch(&mut lineage, info.name_hash, id.fingerprint(), order);
        if self.handle_loop.is_some() {
            lineage.extras.handle_loop.clone_from(&self.handle_loop);
        }
        if self.principal.is_some() {
            lineage.extras.principal.clone_from(&self.principal);
        }

        let origin = self.reply.as_ref().map(|reply| reply.origin.clone());
        let mut metadata = self.metadata.clone();
        if let Some(tracer) = &self.runtime.services.resources.tracer {
            let trace_parent = self.trace_parent.as_deref().copied().or_else(ParentSpan::current);
            metadata = tracer.new_span_context(trace_parent).attach_to(metadata);
        }
        Header { info, id, created_at: now, lineage: Arc::new(lineage), origin, metadata }
    }

    /// Matches an artifact against the gates, which runs their predicates, and makes the change that commits it.
    pub(super) fn change(&self, artifact: &AnyArtifact, chose_id: bool) -> Change {
        self.change_with_new_owner(artifact, chose_id, None)
    }

    /// With a `new_owner`, the commit also checks that nobody else has begun the artifact's cascade in the meantime.
    #[inline]
    pub(super) fn change_with_new_owner(
        &self,
        artifact: &AnyArtifact,
        chose_id: bool,
        new_owner: Option<Box<Publisher>>,
    ) -> Change {
        for follower in self.followers.into_iter().flatten() {
            self.runtime.locked(|locked| locked.state.events.followers.set_root(follower, artifact));
        }
        let chose_cascade = self.chose_cascade;
        let is_uncorrelated = self.cascade.is_none();
        let arrivals = [self.runtime.matcher.arrival(artifact.clone(), is_uncorrelated)];
        let withheld = self.runtime.matcher.withheld_among(&arrivals);
        // The values of one call are one turn, even if the runs on the first end before the last is published.
        let begins_turn = chose_cascade && !self.has_begun_turn.swap(true, Relaxed);
        let kind = ChangeKind::Publish(PublishDetails { chose_id, chose_cascade, begins_turn, new_owner });
        Change { arrivals: arrivals.into(), withheld, decided_subject: None, kind, pending_edits: Vec::new() }
    }
}

/// Works out who may see a publish and who owns it. It takes the metadata and the visibility out of `options`.
fn resolve_metadata(
    runtime: &Runtime,
    declared_visibility: VisibilitySpec,
    options: &mut PublishOptions,
) -> Result<(Metadata, Option<Publisher>)> {
    let mut metadata = std::mem::take(&mut options.metadata).into_inner();
    metadata.visibility = options.visibility.take().unwrap_or_default();

    // A rerun has checked the visibility of what it repeats, and nobody else can have its ids.
    let is_repeated = metadata.copy_of.is_some();

    // What the workflow declares for this input holds as well as what the publisher asks for.
    if !matches!(declared_visibility, VisibilitySpec::Public) && !is_repeated {
        metadata.visibility = Visibility::All(vec![declared_visibility.into(), metadata.visibility]);
    }
    if metadata.visibility != Visibility::Public {
        metadata.visibility = metadata.visibility.resolve(runtime.clock.now(), &Visibility::Public);
    }

    let tenant = metadata.visibility.owner();
    if let Some(tenant) = tenant {
        check_text("a tenant", tenant).map_err(Error::Refused)?;
    }
    let publisher = match &options.authenticated_caller {
        Some(caller) => Some(Publisher::of_caller(caller)),
        None if is_repeated => None,
        None => tenant.map(|tenant| Publisher { tenant: Some(tenant.to_owned()), caller: None }),
    };
    // A reply never begins a cascade, so it records no owner.
    if let Some(publisher) = &publisher
        && options.reply.is_none()
    {
        publisher.record_owner(&mut metadata, options.chose_cascade());
    }
    Ok((metadata, publisher))
}

/// A number that orders the publishes into a cascade: the time in microseconds, raised so that no two are equal.
fn next_order(now: Time) -> u64 {
    static LAST_ORDER: AtomicU64 = AtomicU64::new(FIRST_ORDER);
    LAST_ORDER.fetch_max(now.unix_micros() as u64, Relaxed);
    LAST_ORDER.fetch_add(1, Relaxed) + 1
}
