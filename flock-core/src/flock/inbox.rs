//! Lists the questions that wait for people.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use serde_json::json;

use super::Flock;
use crate::data::decision::choices_of;
use crate::data::types::TypeInfo;
use crate::data::visibility::ReaderIdentity;
use crate::runtime::{FoundQuestion, QuestionFilter, Runtime};
use crate::store::Query;
use crate::store::durable::journal::OpenQuestion;
use crate::{AnyArtifact, Approval, ArtifactId, CorrelationId, FlockType, Result, RunId};

/// How many questions are looked at in one step, for which the flock's lock may be held.
pub(super) const PAGE_SIZE: usize = 500;

impl<W> Flock<W> {
    /// The questions, tool calls and unsure decisions that wait for a person, oldest first. [`answer`](Self::answer)
    /// closes one.
    ///
    /// Here `settle` is the agent from [`Ctx::ask`](crate::Ctx::ask).
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
    /// # use flock::prelude::*;
    /// # #[flock_type]
    /// # struct Refund(u32);
    /// # #[flock_type]
    /// # struct Proposal(u32);
    /// # #[flock_type]
    /// # struct Verdict(bool);
    /// # #[flock_type]
    /// # struct Payout(u32);
    /// # #[agent(consumes(Refund), publishes(Payout), asks(Proposal -> Verdict))]
    /// # async fn settle(refund: &Refund, ctx: Ctx) -> flock::Result<Option<Payout>> {
    /// #     let Verdict(is_granted) = ctx.ask(Proposal(refund.0)).await?;
    /// #     Ok(is_granted.then_some(Payout(refund.0)))
    /// # }
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let flock = Flock::builder().agent(settle).build().await?;
    /// flock.publish(Refund(40)).await?;
    /// flock.run_until_idle().await?;
    ///
    /// for item in flock.inbox().limit(20).await? {
    ///     let cents = item.subject().parse::<Proposal>()?.0;
    ///     flock.answer(item.id(), Verdict(cents < 100)).by("claims-desk").await?;
    /// }
    /// flock.run_until_idle().await?;
    /// assert_eq!(flock.get_by_type::<Payout>().await?[0].0, 40);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    #[doc(alias("human in the loop", "human-in-the-loop", "hitl"))]
    pub fn inbox(&self) -> Inbox<'_> {
        self.inbox_for(None)
    }

    /// Lists only what `reader` may see.
    pub(crate) fn inbox_for<'a>(&'a self, reader: Option<&'a ReaderIdentity>) -> Inbox<'a> {
        Inbox {
            runtime: self.runtime(),
            reader,
            filter: QuestionFilter { with_unsure: true, ..QuestionFilter::default() },
        }
    }
}

/// A read of the inbox, which happens when it is awaited.
#[must_use = "the inbox is not read until this is awaited"]
pub struct Inbox<'a> {
    runtime: &'a Arc<Runtime>,
    reader: Option<&'a ReaderIdentity>,
    filter: QuestionFilter,
}

impl Inbox<'_> {
    /// At most this many.
    pub fn limit(mut self, limit: usize) -> Self {
        self.filter.limit = Some(limit);
        self
    }

    /// Those after the item that has this [`position`](InboxItem::position), even if that has been answered since.
    pub fn after(mut self, position: i64) -> Self {
        self.filter.after = Some(position);
        self
    }

    /// Those of one cascade.
    pub fn correlation_id(mut self, cascade: impl Into<CorrelationId>) -> Self {
        self.filter.cascade = Some(cascade.into());
        self
    }

    /// The one with this id, if it still waits.
    pub fn id(mut self, id: impl Into<ArtifactId>) -> Self {
        self.filter.id = Some(id.into());
        self
    }

    async fn read(self) -> Result<Vec<InboxItem>> {
        let Self { runtime, reader, filter } = self;
        let wanted = filter.limit.unwrap_or(usize::MAX);
        let is_whole_inbox = filter.id.is_none() && filter.cascade.is_none();
        let mut page_size = is_whole_inbox.then(|| wanted.min(PAGE_SIZE));
        let mut after = filter.after;
        let mut items = Vec::new();
        while items.len() < wanted {
            let filter = QuestionFilter { after, limit: page_size, ..filter.clone() };
            let mut page = runtime.driver().open_questions(runtime, &filter).await?;
            let is_last = page_size.is_none_or(|size| page.len() != size);
            after = page.last().map(|last| last.question.position);
            page.retain(|found| found.question.is_seen_by(reader));
            items.extend(with_subjects(runtime, page).await?);
            if is_last {
                break;
            }
            page_size = Some(PAGE_SIZE);
            tokio::task::coop::consume_budget().await;
        }
        items.truncate(wanted);
        Ok(items)
    }
}

async fn with_subjects(runtime: &Runtime, page: Vec<FoundQuestion>) -> Result<Vec<InboxItem>> {
    let not_in_memory = page.iter().filter(|it| it.artifact.is_none()).map(|it| &it.question);
    let ids: Vec<_> = not_in_memory.flat_map(|it| [&it.id].into_iter().chain(it.undecided_subject())).collect();
    let mut stored = HashMap::default();
    if !ids.is_empty() {
        let artifacts = runtime.store().artifacts(&Query::new().ids(ids).on_own_board()).await?;
        stored.extend(artifacts.into_iter().map(|artifact| (artifact.id().clone(), artifact)));
    }
    // Retention may have dropped the artifacts of an unsure decision.
    let item = |FoundQuestion { question, artifact }| {
        let asked = artifact.or_else(|| stored.get(&question.id).cloned())?;
        let (subject, decision) = match question.undecided_subject() {
            Some(subject) => (stored.get(subject)?.clone(), Some(asked)),
            None => (asked, None),
        };
        Some(InboxItem { answer_type: answer_type(runtime, &question), question, subject, decision })
    };
    Ok(page.into_iter().filter_map(item).collect())
}

/// `None` if the program no longer declares this question with this answer.
fn answer_type(runtime: &Runtime, question: &OpenQuestion) -> Option<&'static TypeInfo> {
    if question.journal.is_none() {
        let agents = runtime.agents.iter().filter(|agent| agent.workflow() == question.lineage.workflow());
        let mut outputs = agents.flat_map(|agent| agent.declared.outputs).map(|output| output.info);
        return outputs.find(|info| info.question.is_some() && info.name == question.answer_type);
    }
    if question.answer_type == Approval::NAME {
        return Some(Approval::INFO);
    }
    let mut declared = runtime.agent(&question.agent)?.with_backup().flat_map(|agent| agent.declared.asks);
    let ask =
        declared.find(|ask| ask.question.name == question.question_type && ask.answer.name == question.answer_type);
    ask.map(|ask| ask.answer)
}

impl<'a> IntoFuture for Inbox<'a> {
    type Output = Result<Vec<InboxItem>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.read())
    }
}

impl fmt::Debug for Inbox<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").finish_non_exhaustive()
    }
}

/// A question that waits for a person.
#[derive(Clone)]
pub struct InboxItem {
    pub(crate) question: Arc<OpenQuestion>,
    pub(crate) subject: AnyArtifact,
    pub(crate) decision: Option<AnyArtifact>,
    pub(crate) answer_type: Option<&'static TypeInfo>,
}

impl InboxItem {
    /// What [`Flock::answer`] takes. It is the id of the question's artifact, or of the unsure decision.
    pub fn id(&self) -> &ArtifactId {
        &self.question.id
    }

    /// What is to be decided: the value of `ctx.ask(..)`, a [`ToolCall`](crate::ToolCall), or the subject of an
    /// unsure decision.
    pub fn subject(&self) -> &AnyArtifact {
        &self.subject
    }

    /// The unsure [`Decision`](crate::Decision) that an answer replaces, if this is one. No run waits for it.
    pub fn decision(&self) -> Option<&AnyArtifact> {
        self.decision.as_ref()
    }

    /// The agent that asks.
    pub fn agent(&self) -> &str {
        &self.question.agent
    }

    /// The run that has asked.
    pub fn run_id(&self) -> RunId {
        RunId::derive(&self.question.agent, &self.question.inputs)
    }

    /// The cascade of that run.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.question.lineage.cascade
    }

    /// The name of the type that an answer must have.
    pub fn answer_type(&self) -> &str {
        &self.question.answer_type
    }

    /// The JSON Schema of an answer. It is `true` if this flock does not know the type.
    pub fn answer_schema(&self) -> serde_json::Value {
        let Some(info) = self.answer_type else { return true.into() };
        let Some(question) = info.question else { return info.schema() };
        let choice = json!({ "type": "string", "enum": choices_of(question) });
        let properties = json!({ "choice": choice, "probabilities": info.schema()["properties"]["probabilities"] });
        json!({ "type": "object", "description": question.text(), "properties": properties, "required": ["choice"] })
    }

    /// The names and labels of which a caller needs one to answer. If there are none, any caller who sees it may.
    pub fn answerers(&self) -> &[String] {
        &self.question.answerers
    }

    /// When the run goes on without an answer.
    pub fn deadline(&self) -> Option<SystemTime> {
        self.question.deadline.map(Into::into)
    }

    /// Its place in the inbox, for [`Inbox::after`].
    pub fn position(&self) -> i64 {
        self.question.position
    }
}

impl fmt::Debug for InboxItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("InboxItem");
        fields.field("agent", &self.agent()).field("subject", &self.subject).field("answer_type", &self.answer_type());
        fields.finish_non_exhaustive()
    }
}
