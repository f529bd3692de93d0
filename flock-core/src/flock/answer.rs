//! Gives a person's answer to a question in the inbox.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Flock, InboxItem};
use crate::data::artifact::{ANSWER_TAG, EXTERNAL, Header, Metadata, Origin};
use crate::data::lineage::Lineage;
use crate::data::text_limit::check_text;
use crate::data::types::{TypeInfo, Value};
use crate::data::visibility::ReaderIdentity;
use crate::runtime::Caller;
use crate::store::durable::journal::{JournalEntry, OpenQuestion};
use crate::store::{Change, Query, Receipt};
use crate::{AnyArtifact, ArtifactId, Error, IntoAnswer, Result, Visibility};

impl<W> Flock<W> {
    /// Answers a question of the [`inbox`](Self::inbox) when awaited, and gives the answer's artifact. The run that
    /// has asked then goes on. An unsure decision is answered with an option such as `Route::Billing`, which then
    /// routes its subject.
    ///
    /// [`inbox`](Self::inbox) has an example.
    ///
    /// # Errors
    ///
    /// - [`Error::UnknownQuestion`] if no question has this id.
    /// - [`Error::QuestionClosed`] if another answer has come first, the deadline has passed or the run was cancelled.
    /// - [`Error::InvalidArgument`] if the value is of another type than the question takes, and [`Error::Invalid`] if
    ///   it breaks a field rule. The question then stays open.
    /// - [`Error::Incompatible`] if an earlier version of the program has asked, and this one no longer takes that
    ///   answer.
    /// - [`Error::Store`] if the store fails.
    /// - [`Error::ShutDown`], [`Error::Halted`] or [`Error::ReadOnly`] if the flock takes no more work.
    #[doc(alias = "approve")]
    pub fn answer<Kind>(&self, question: impl Into<ArtifactId>, value: impl IntoAnswer<Kind>) -> Answer {
        let flock = Flock::non_owning(self.runtime().clone());
        Answer { flock, caller: self.caller(), question: question.into(), value: value.into_value(), by: None }
    }

    /// The open question of this id, if `reader` may answer it.
    pub(crate) async fn question_to_answer(
        &self,
        id: &ArtifactId,
        reader: Option<&ReaderIdentity>,
    ) -> Result<InboxItem> {
        let Some(item) = self.inbox_for(reader).id(id).await?.pop() else {
            return Err(self.why_not_open(id, reader).await?);
        };
        if item.question.deadline.is_some_and(|deadline| deadline <= self.runtime().clock.now()) {
            return Err(Error::QuestionClosed { id: id.clone(), is_answered: false });
        }
        if reader.is_some_and(|reader| !item.may_be_answered_by(reader)) {
            return Err(Error::Forbidden(format!("only {} may answer this question", item.answerers().join(" or "))));
        }
        Ok(item)
    }

    /// Commits an answer. `make` gives its value, in the type that the question takes.
    pub(crate) async fn commit_answer(
        &self,
        item: InboxItem,
        caller: Caller,
        by: Option<String>,
        make: impl FnOnce(&'static TypeInfo) -> Result<Value>,
    ) -> Result<AnyArtifact> {
        let runtime = self.runtime();
        runtime.locked(|locked| locked.check_open_for(caller))?;
        if let Some(name) = &by {
            check_text("an answerer's name", name).map_err(Error::InvalidArgument)?;
        }
        let Some(answer_type) = item.answer_type else {
            let message = match item.decision {
                None => format!("{} no longer takes a {}, and asks anew", item.agent(), item.answer_type()),
                Some(_) => format!("this flock no longer decides {}", item.answer_type()),
            };
            runtime.submit(caller, &mut Change::closing(item.question, JournalEntry::Outdated, None)).await?;
            return Err(Error::Incompatible(message));
        };
        let mut value = make(answer_type)?;
        if let (Some(question), Some(answer)) = (answer_type.question, value.answer_mut()) {
            answer.conclude_as_persons(question).map_err(Error::InvalidArgument)?;
        }
        value.validate()?;
        // The run reads it from its journal, whatever the store.
        answer_type.check_reads_back(&*value.payload)?;

        let question = item.decision.as_ref().unwrap_or(&item.subject);
        let visibility = Visibility::inherited_from([question.visibility()], runtime.clock.now());
        let metadata =
            Metadata { visibility, tags: vec![ANSWER_TAG.to_owned()], answered_by: by, ..Metadata::default() };
        let artifact = self.answer_artifact(question, value, metadata);
        let answer = self.close_with(item, artifact, caller).await?;
        self.repeat_publishes_in_background(answer.correlation_id());
        Ok(answer)
    }

    /// Commits the artifact as the answer to a question.
    pub(super) async fn close_with(
        &self,
        item: InboxItem,
        artifact: AnyArtifact,
        caller: Caller,
    ) -> Result<AnyArtifact> {
        let runtime = self.runtime();
        let by = artifact.answered_by().map(str::to_owned);
        let (version, value) = artifact.to_stored().map_err(|error| Error::Other(error.into()))?;
        let closing = || {
            let position = OpenQuestion::next_position(runtime.clock.now());
            let outcome = JournalEntry::Answered { version, value: value.clone(), by: by.clone(), position };
            Change::closing(item.question.clone(), outcome, Some(artifact.clone()))
        };
        let receipt = match item.decision {
            None => runtime.submit(caller, &mut closing()).await?,
            Some(_) => self.commit_decision(&item, &artifact, caller, closing).await?,
        };
        match receipt {
            Receipt::Committed => Ok(artifact),
            _ => Err(self.why_not_open(item.id(), None).await?),
        }
    }

    /// Commits a person's decision, and its subject to the gates that this opens.
    async fn commit_decision(
        &self,
        item: &InboxItem,
        answer: &AnyArtifact,
        caller: Caller,
        closing: impl Fn() -> Change,
    ) -> Result<Receipt> {
        let runtime = self.runtime();
        loop {
            // Room comes before the subject's lock, for which the runs that fill the queue may be waiting.
            runtime.with_room(caller, |_| ()).await?;
            let decided_subject = Some(runtime.matcher.decided_by_person(&item.subject, answer).await?);
            let mut change = Change { decided_subject, ..closing() };
            runtime.matcher.score_similarity(vec![&mut change]).await;
            let pending = runtime.locked(|locked| locked.check_open_for(caller).map(|()| locked.submit(change)))?;
            let receipt = pending.wait(runtime).await?;
            // On Temporal, another process may have decided something else of the subject meanwhile.
            if !matches!(receipt, Receipt::Stale) || self.inbox().id(item.id()).await?.is_empty() {
                return Ok(receipt);
            }
        }
    }

    /// An answer is a child of its question.
    pub(crate) fn answer_artifact(&self, question: &AnyArtifact, value: Value, metadata: Metadata) -> AnyArtifact {
        let now = self.runtime().clock.now();
        let Header { info, id, lineage, .. } = question.header();
        let header = Header {
            info: value.info,
            id: id.persons_answer_id(),
            created_at: now,
            lineage: Arc::new(Lineage::of_reply(lineage, info.name_hash, id.fingerprint())),
            origin: Some(Arc::new(Origin { agent: EXTERNAL.into(), inputs: [id.clone()].into_iter().collect() })),
            metadata: metadata.into_shared(),
        };
        value.into_artifact(header)
    }

    /// A question that `reader` may not see is as unknown as one that was never asked.
    async fn why_not_open(&self, id: &ArtifactId, reader: Option<&ReaderIdentity>) -> Result<Error> {
        let mut found = self.query(Query::new().ids([id.clone(), id.persons_answer_id()]).on_own_board()).await?;
        found.retain(|artifact| reader.is_none_or(|reader| reader.sees(artifact.visibility())));
        Ok(if found.iter().any(|artifact| artifact.is_question() || artifact.is_unsure()) {
            Error::QuestionClosed { id: id.clone(), is_answered: found.iter().any(AnyArtifact::is_answer) }
        } else {
            Error::UnknownQuestion(id.clone())
        })
    }
}

impl InboxItem {
    pub(crate) fn may_be_answered_by(&self, reader: &ReaderIdentity) -> bool {
        let answerers = self.answerers();
        answerers.is_empty() || answerers.iter().any(|it| *it == reader.name || reader.labels.contains(it))
    }
}

/// An answer that is given when it is awaited.
#[must_use = "the answer is not given until this is awaited"]
pub struct Answer {
    flock: Flock,
    caller: Caller,
    question: ArtifactId,
    value: Value,
    by: Option<String>,
}

impl Answer {
    /// Records who has answered, as [`AnyArtifact::answered_by`]. The holder of a flock may answer any question, so
    /// the name is not checked against the question's [`answerers`](InboxItem::answerers).
    pub fn by(self, name: impl Into<String>) -> Self {
        Self { by: Some(name.into()), ..self }
    }
}

impl IntoFuture for Answer {
    type Output = Result<AnyArtifact>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { flock, caller, question, value, by } = self;
        let of_type = |wanted: &TypeInfo| {
            if value.info.is(wanted) {
                return Ok(value);
            }
            Err(Error::InvalidArgument(format!("this question takes a {}, and not a {}", wanted.name, value.info.name)))
        };
        Box::pin(async move {
            let item = flock.question_to_answer(&question, None).await?;
            flock.commit_answer(item, caller, by, of_type).await
        })
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").field("question", &self.question).finish_non_exhaustive()
    }
}
