//! Repeats the publishes of a rerun's original, each when the rerun has come as far as the original had.
//!
//! How far that has got is read from the store, and a repeated publish has an id that follows from its original's. So
//! any process can go on with it after a crash, and two that do so at once publish nothing twice.

use std::time::Duration;

use foldhash::HashMap;

use super::RerunOf;
use crate::data::artifact::EXTERNAL;
use crate::data::rerun::{CopyOf, Pause, PlannedPublish, RerunPlan};
use crate::data::types::TypeInfo;
use crate::data::types::stored::Unparsed;
use crate::flock::publish::{PublishOptions, PublishRequest, publish_in_order};
use crate::runtime::rerun::{Original, RerunState, plan_of};
use crate::runtime::{Caller, QuestionFilter};
use crate::store::{AnyStore, Query};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Flock, Result, Waiting};

/// How many publishes go to the board under one lock.
const CHUNK_SIZE: usize = 256;
/// A cascade with a deadline ahead does not settle, so whether its runs have ended is asked at these intervals.
const FIRST_POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_secs(1);

/// What to do if the next publish must wait for a deadline or a batch's timeout, or for a paused flock.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timers {
    Await,
    Leave,
}

/// What a rerun holds of its original.
struct Progress<'a> {
    cascade: &'a CorrelationId,
    /// The position of each publish in the plan.
    positions: HashMap<&'a ArtifactId, usize>,
    /// The id of each copy, by that of its original.
    copies: HashMap<ArtifactId, ArtifactId>,
    last_read: Option<ArtifactId>,
    /// How many of the plan's publishes are repeated or passed over.
    done: usize,
    awaited_types: &'a [String],
    /// How many publishes have come in place of those that are left out.
    new_sign_offs: usize,
}

impl<'a> Progress<'a> {
    fn new(cascade: &'a CorrelationId, plan: &'a RerunPlan) -> Self {
        let positions = plan.publishes.iter().map(|publish| &publish.original).zip(0..).collect();
        let awaited_types = &plan.awaited_types;
        Self {
            cascade,
            positions,
            copies: HashMap::default(),
            last_read: None,
            done: 0,
            awaited_types,
            new_sign_offs: 0,
        }
    }

    /// Reads what is new, and returns whether somebody else has repeated further publishes, or published or answered.
    async fn catch_up(&mut self, store: &AnyStore) -> Result<bool> {
        let done_before = self.done;
        let mut has_news = false;
        let query = Query::new().correlation_id(self.cascade).on_own_board();
        for artifact in store.artifacts(&self.last_read.iter().fold(query, Query::after)).await? {
            if let Some(CopyOf { original, .. }) = artifact.copy_of() {
                self.copies.insert(original.clone(), artifact.id().clone());
                self.done = self.done.max(self.positions.get(original).map_or(0, |position| position + 1));
            } else if artifact.produced_by() == EXTERNAL {
                has_news = true;
                self.new_sign_offs += usize::from(!artifact.is_answer() && self.is_awaited(artifact.type_name()));
            }
            self.last_read = Some(artifact.id().clone());
        }
        // Retention drops the oldest turns first, so if it has dropped every copy, later turns have come.
        if self.done == 0 {
            self.done = self.positions.len();
        }
        Ok(has_news || self.done > done_before)
    }

    fn is_awaited(&self, type_name: &str) -> bool {
        self.awaited_types.iter().any(|awaited| awaited == type_name)
    }

    /// Whether a gate waits for a sign-off that the original had got by this pause.
    fn lacks_sign_off(&self, pause: Pause, waiting: &[Waiting]) -> bool {
        self.new_sign_offs < pause.sign_offs && waiting.iter().flat_map(Waiting::lacks).any(|it| self.is_awaited(it.0))
    }

    fn can_repeat(&self, publish: &PlannedPublish) -> bool {
        publish.answers.iter().all(|answered| self.copies.contains_key(answered))
    }
}

/// The first of these publishes, and those that come together with it.
fn first_group(publishes: &[PlannedPublish]) -> &[PlannedPublish] {
    publishes.chunk_by(|_, next| next.pause.is_none()).next().unwrap_or_default()
}

impl<W> Flock<W> {
    pub(super) async fn publish_first_turn(
        &self,
        id: &CorrelationId,
        rerun: &RerunState,
        caller: Caller,
    ) -> Result<()> {
        self.repeat(first_group(&rerun.plan.publishes), &Progress::new(id, &rerun.plan), rerun, caller).await
    }

    /// Goes on until no publish is left, or the next must wait for a person's answer. Returns whether any is left.
    pub(crate) async fn repeat_publishes(
        &self,
        cascade: &CorrelationId,
        caller: Caller,
        timers: Timers,
    ) -> Result<bool> {
        let runtime = self.runtime();
        let Some(rerun) = runtime.reruns.get(cascade, runtime.store()).await? else { return Ok(false) };
        let plan = &rerun.plan;
        if plan.publishes.len() == 1 {
            return Ok(false);
        }
        let mut progress = Progress::new(cascade, plan);
        let mut publishing = rerun.publishing.lock().await;
        progress.catch_up(runtime.store()).await?;
        while let group @ [first, ..] = first_group(&plan.publishes[progress.done..]) {
            if let Some(pause) = first.pause {
                drop(publishing);
                let may_go_on = self.sit_out(pause, &progress, timers).await?;
                publishing = rerun.publishing.lock().await;
                if progress.catch_up(runtime.store()).await? {
                    continue;
                }
                if !may_go_on {
                    return Ok(true);
                }
            }
            match self.repeat(group, &progress, &rerun, caller).await {
                Ok(()) => progress.done += group.len(),
                Err(Error::Cancelled(_)) => break,
                Err(error @ (Error::Store(_) | Error::ShutDown | Error::Halted(_))) => return Err(error),
                Err(error) => {
                    let reason = format!("its rerun `{cascade}` stops at the publish `{}`: {error}", first.original);
                    return Err(Error::not_rerunnable(&plan.request.of, reason));
                }
            }
        }
        Ok(false)
    }

    /// Returns whether the publish may come now.
    async fn sit_out(&self, pause: Pause, progress: &Progress<'_>, timers: Timers) -> Result<bool> {
        let cascade = progress.cascade;
        let runtime = self.runtime();
        let driver = runtime.driver();
        let mut poll = FIRST_POLL;
        while tokio::time::timeout(poll, driver.wait_until_settled(runtime, cascade)).await.is_err() {
            let unfinished = driver.unfinished(runtime, cascade, None).await?;
            let has_no_run = unfinished.active_runs == 0;
            if has_no_run && !pause.follows_timer && !progress.lacks_sign_off(pause, &unfinished.waiting) {
                break;
            }
            if timers == Timers::Leave && (has_no_run || runtime.locked(|locked| locked.is_paused())) {
                return Ok(false);
            }
            poll = LONGEST_POLL.min(2 * poll);
        }
        if pause.sign_offs > 0
            && progress.lacks_sign_off(pause, &driver.unfinished(runtime, cascade, None).await?.waiting)
        {
            return Ok(false);
        }
        let limit = Some(pause.open_questions + 1);
        let questions =
            QuestionFilter { cascade: Some(cascade.clone()), limit, with_unsure: true, ..QuestionFilter::default() };
        Ok(driver.open_questions(runtime, &questions).await?.len() <= pause.open_questions)
    }

    async fn repeat(
        &self,
        group: &[PlannedPublish],
        progress: &Progress<'_>,
        rerun: &RerunState,
        caller: Caller,
    ) -> Result<()> {
        let runtime = self.runtime();
        let mut begins_turn = group.first().and_then(|first| first.pause).is_some_and(|pause| pause.begins_turn);
        for chunk in group.chunks(CHUNK_SIZE) {
            let mut requests = Vec::new();
            for planned in chunk.iter().filter(|planned| progress.can_repeat(planned)) {
                let original = rerun.original(&runtime.services, &runtime.matcher).await?;
                let publish = original.artifacts.get(&planned.original);
                let publish = publish.ok_or_else(|| Error::UnknownArtifact(planned.original.clone()))?;
                let parent = publish.parents().first().and_then(|parent| progress.copies.get(parent));
                if let Some(decision) = parent.filter(|_| publish.is_answer()) {
                    self.repeat_decision(publish, decision, caller).await?;
                    continue;
                }
                let mut request = self.request_to_repeat(publish, original, progress.cascade)?;
                request.options.reply_to = parent.cloned();
                request.options.continues_turn = !std::mem::take(&mut begins_turn);
                requests.push(Ok(request));
            }
            for outcome in publish_in_order(runtime, caller, requests).await? {
                outcome?;
            }
        }
        Ok(())
    }

    fn request_to_repeat(
        &self,
        publish: &AnyArtifact,
        original: &Original,
        cascade: &CorrelationId,
    ) -> Result<PublishRequest> {
        let info = self.type_of(publish)?;
        let replacement = original.replacement(publish.id(), info)?;
        let is_first = original.plan.publishes[0].original == *publish.id();
        let options = PublishOptions {
            cascade: Some(cascade.clone()),
            visibility: Some(publish.visibility().clone()),
            metadata: publish.metadata_for_copy(replacement.is_some(), is_first.then(|| original.plan.clone())).into(),
            principal: publish.header().lineage.extras.principal.clone(),
            ..PublishOptions::default()
        };
        let value = match replacement {
            Some(value) => value,
            None => publish.parse_as(info)?.to_value(),
        };
        Ok(PublishRequest { value, id: Some(publish.id().in_rerun(cascade)), options })
    }

    /// Gives a reused decision that is unsure the answer that a person gave to its original.
    async fn repeat_decision(&self, answer: &AnyArtifact, decision: &ArtifactId, caller: Caller) -> Result<()> {
        let Some(item) = self.inbox().id(decision).await?.pop() else { return Ok(()) };
        let Some(unsure) = &item.decision else { return Ok(()) };
        let value = answer.parse_as(self.type_of(answer)?)?.to_value();
        let copy = self.answer_artifact(unsure, value, answer.metadata_for_copy(false, None));
        match self.close_with(item, copy, caller).await {
            Ok(_) | Err(Error::QuestionClosed { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The type of a stored artifact. The memory store also has types that no agent knows.
    pub(super) fn type_of(&self, artifact: &AnyArtifact) -> Result<&'static TypeInfo> {
        let name = artifact.type_name();
        let parsed_as = (!artifact.payload().is::<Unparsed>()).then(|| artifact.header().info);
        let info = parsed_as.or_else(|| self.type_named(name));
        info.ok_or_else(|| Error::Incompatible(format!("this flock does not know the type `{name}`")))
    }

    /// `None` if the cascade is no rerun.
    pub(in crate::flock) async fn rerun_of(&self, cascade: &CorrelationId) -> Result<Option<RerunOf>> {
        let store = self.runtime().store();
        let Some(plan) = plan_of(cascade, store).await? else { return Ok(None) };
        let mut publishes_left = 0;
        if plan.publishes.len() > 1 {
            let mut progress = Progress::new(cascade, &plan);
            progress.catch_up(store).await?;
            // An answer to what has been made anew after all is passed over.
            let ahead = plan.publishes[progress.done..].iter();
            publishes_left = ahead.skip_while(|planned| !progress.can_repeat(planned)).count();
        }
        Ok(Some(RerunOf::new(&plan, publishes_left)))
    }
}
