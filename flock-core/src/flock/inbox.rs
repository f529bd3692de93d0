//! Lists the questions that wait for people.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use futures_util::future::BoxFuture;

use super::Flock;
use crate::data::types::TypeInfo;
use crate::data::visibility::ReaderIdentity;
use crate::runtime::{FoundQuestion, QuestionFilter, Runtime};
use crate::store::Query;
use crate::store::durable::journal::OpenQuestion;
use crate::{AnyArtifact, Approval, ArtifactId, CorrelationId, FlockType, Result, RunId};

/// How many questions are looked at in one step, for which the flock's lock may be held.
const PAGE_SIZE: usize = 500;

impl<W> Flock<W> {
    /// The questions and tool calls that wait for a person, oldest first. [`answer`](Self::answer) closes one.
    ///
    /// ```
    /// # async fn example(flock: flock_core::Flock) -> flock_core::Result<()> {
    /// for item in flock.inbox().limit(20).await? {
    ///     println!("{} asks about {}", item.agent(), item.subject().to_json()?);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn inbox(&self) -> Inbox<'_> {
        self.inbox_for(None)
    }

    /// Lists only what `reader` may see.
    pub(crate) fn inbox_for<'a>(&'a self, reader: Option<&'a ReaderIdentity>) -> Inbox<'a> {
        Inbox { runtime: self.runtime(), reader, filter: QuestionFilter::default() }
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
            page.truncate(wanted - items.len());
            items.extend(with_subjects(runtime, page).await?);
            if is_last {
                break;
            }
            page_size = Some(PAGE_SIZE);
            tokio::task::coop::consume_budget().await;
        }
        Ok(items)
    }
}

async fn with_subjects(runtime: &Runtime, page: Vec<FoundQuestion>) -> Result<Vec<InboxItem>> {
    let not_in_memory: Vec<_> = page.iter().filter(|it| it.artifact.is_none()).map(|it| &it.question.id).collect();
    let mut stored = HashMap::default();
    if !not_in_memory.is_empty() {
        let artifacts = runtime.store().artifacts(&Query::new().ids(not_in_memory).on_own_board()).await?;
        stored.extend(artifacts.into_iter().map(|artifact| (artifact.id().clone(), artifact)));
    }
    let item = |FoundQuestion { question, artifact }| {
        let subject = artifact.or_else(|| stored.remove(&question.id))?;
        Some(InboxItem { answer_type: answer_type(runtime, &question), question, subject })
    };
    Ok(page.into_iter().filter_map(item).collect())
}

/// `None` if the program no longer declares this question with this answer.
fn answer_type(runtime: &Runtime, question: &OpenQuestion) -> Option<&'static TypeInfo> {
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
    pub(crate) answer_type: Option<&'static TypeInfo>,
}

impl InboxItem {
    /// What [`Flock::answer`] takes. It is the id of the question's artifact.
    pub fn id(&self) -> &ArtifactId {
        &self.question.id
    }

    /// What is to be decided: the value of `ctx.ask(..)`, or a [`ToolCall`](crate::ToolCall).
    pub fn subject(&self) -> &AnyArtifact {
        &self.subject
    }

    /// The agent that asks.
    pub fn agent(&self) -> &str {
        &self.question.agent
    }

    /// The run that waits.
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
        self.answer_type.map_or(true.into(), TypeInfo::schema)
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
