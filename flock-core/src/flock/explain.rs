//! Why an agent did or did not fire on an artifact.

use std::fmt;
use std::mem::discriminant;

use super::Flock;
use crate::board::when::UnmetCondition;
use crate::data::artifact::EXTERNAL;
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::runtime::Unfinished;
use crate::runtime::matching::{Mismatch, Subscription, check_similarity};
use crate::spec::{GateSpec, Take};
use crate::{AgentName, AnyArtifact, ArtifactId, Error, Expired, Result, RunId, Visibility, Waiting, Withheld};

/// What became of one artifact at one agent. It prints one sentence a line.
#[derive(Clone, Debug)]
pub struct Explanation {
    agent: String,
    artifact: AnyArtifact,
    reply_to: Option<ArtifactId>,
    is_withheld: bool,
    /// Whether the artifact is in another workflow than the agent.
    is_out_of_reach: bool,
    reasons: Vec<Reason>,
}

/// One thing that became of an artifact at an agent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reason {
    /// No gate of the agent names the artifact's type, or the artifact is in another workflow than the agent.
    NotConsumed,
    /// The agent may not see the artifact.
    Hidden(Visibility),
    /// The agent made the artifact, and does not trigger on its own output.
    OwnOutput,
    /// The artifact did not pass this filter of a gate, such as a `from(..)`, `watch(..)` or `where`, as written.
    Filtered(String),
    /// The producer's `hand_off` chose this other agent, or nobody.
    HandedOff(Option<String>),
    /// A `when(..)` needs the answer to this question, and the artifact has none that the agent may see.
    Undecided(String),
    /// An answer about the artifact is not what a `when(..)` asks for.
    #[non_exhaustive]
    DecidedOtherwise {
        /// The condition as it was written, such as `Route::Tech`.
        condition: String,
        /// The answer, such as "billing (0.93)".
        answer: String,
    },
    /// The artifact is too far from a query of a `semantic_match`.
    #[non_exhaustive]
    Dissimilar {
        /// The query.
        query: String,
        /// The cosine similarity that was scored when the artifact was published.
        similarity: f32,
        /// The lowest similarity that the gate accepts.
        threshold: f32,
    },
    /// A gate holds the artifact.
    Waiting(Waiting),
    /// A run on the artifact is queued or executing.
    Running(RunId),
    /// A run on the artifact waits for an inner workflow.
    Calling,
    /// A run on the artifact has succeeded or failed.
    Ran(RunRecord),
    /// A gate held the artifact, and dropped it without a run.
    Expired(Expired),
    /// The `first(..)` of this agent had its winner, so the artifact or the run on it was no longer needed.
    LostRace(String),
    /// The artifact's cascade was cancelled before a run on it had ended.
    Cancelled,
    /// A gate accepted the artifact, but the flock has shut down, or retention has dropped the record of what followed.
    Unrecorded,
}

impl Explanation {
    /// Whether a run on the artifact has started.
    pub fn fired(&self) -> bool {
        self.reasons.iter().any(|reason| match reason {
            Reason::Running(_) | Reason::Calling | Reason::Ran(_) => true,
            Reason::Waiting(waiting) => waiting.is_for_person(),
            _ => false,
        })
    }

    /// Whether the artifact has consumers and [none of them](crate::Withheld) may see it.
    pub fn is_withheld(&self) -> bool {
        self.is_withheld
    }

    /// What the artifact answers, if it was published with `reply_to`.
    pub fn reply_to(&self) -> Option<&ArtifactId> {
        self.reply_to.as_ref()
    }

    /// What became of the artifact. There is at least one reason, and an agent with several gates may have several.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }
}

impl<W> Flock<W> {
    /// Says why an agent did or did not fire on an artifact. Give the agent as to [`invoke`](Self::invoke), or its
    /// name. For an artifact of an inner workflow, an agent of that workflow means its copy there. It asks the gate's
    /// predicates again, but no model.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownAgent`] or [`Error::UnknownArtifact`] if the flock has no such agent or artifact, and
    /// [`Error::Store`] if the store cannot be read.
    #[doc(alias = "debugging")]
    pub async fn explain<Kind>(
        &self,
        agent: impl AgentName<Kind>,
        artifact: impl Into<ArtifactId>,
    ) -> Result<Explanation> {
        let artifact = self.artifact(artifact.into()).await?;
        let workflow = artifact.header().lineage.workflow();
        let type_id = agent.agent_type();
        let name = agent.agent_name();
        let copy = self.runtime().copies_of(&name, type_id).find(|copy| copy.workflow() == workflow);
        self.explain_for(None, copy.map_or(&name, |copy| copy.name()), artifact).await
    }

    /// Explains from what `reader` may see, as if nothing else had happened.
    pub(crate) async fn explain_for(
        &self,
        reader: Option<&ReaderIdentity>,
        agent: &str,
        artifact: AnyArtifact,
    ) -> Result<Explanation> {
        let runtime = self.runtime();
        let sees = |visibility: &Visibility| reader.is_none_or(|reader| reader.sees(visibility));
        let registered = runtime.agent(agent).ok_or_else(|| Error::UnknownAgent(agent.to_owned()))?;
        let id = artifact.id();
        let cascade = artifact.correlation_id();

        // First, what the board and the store have on record about this artifact at this agent.
        let Unfinished { waiting, runs: mut active_runs, active_runs: all_active, is_waiting } =
            runtime.driver().unfinished(runtime, cascade, reader).await?;
        let history = runtime.store().history(cascade).await?;
        let mut ended_runs = history.runs;
        let lost_at = self.race_judges(agent, &artifact).into_iter().find(|judge| {
            ended_runs.iter().any(|run| run.agent() == *judge && sees(run.visibility()))
                || active_runs.iter().any(|run| **runtime.agents[run.agent].name() == **judge)
        });
        ended_runs.retain(|run| sees(run.visibility()) && run.agent() == agent && run.inputs().contains(id));
        active_runs.retain(|run| **runtime.agents[run.agent].name() == *agent && run.inputs.contains(id));

        let mut reasons = Vec::new();
        for run in &active_runs {
            let run_id = run.id(runtime);
            // A run that ended between the two reads is in both.
            if ended_runs.iter().all(|ended| ended.id() != run_id) {
                reasons.push(Reason::Running(run_id));
            }
        }
        reasons.extend(ended_runs.into_iter().map(Reason::Ran));
        for waiting in waiting {
            if waiting.agent() == agent && waiting.artifacts().contains(id) {
                reasons.push(Reason::Waiting(waiting));
            }
        }
        for expired in history.expired {
            if expired.agent() == agent && expired.artifact() == id {
                let candidates = self.visible_ids(reader, expired.candidates.clone()).await?;
                reasons.push(Reason::Expired(Expired { candidates, ..expired }));
            }
        }

        let answers = runtime.matcher.answers_about(std::slice::from_ref(&artifact)).await?;
        let (visible_answers, hidden_answers): (Vec<_>, Vec<_>) =
            answers.into_iter().partition(|answer| sees(answer.visibility()));
        // To say that the artifact has passed a `when(..)` would give the hidden answer away.
        if hidden_answers.iter().any(|answer| registered.declared.gates.iter().any(|gate| gate.tests_answer(answer))) {
            reasons.retain(|reason| matches!(reason, Reason::Ran(_)));
        }

        // Then, what each of the agent's gates says of the artifact now.
        let subscriptions = runtime.matcher.subscriptions(&artifact);
        let nothing_on_record = reasons.is_empty() && !history.cancelled;
        // A gate keeps what an unsure answer has passed it, also once a person has replaced that answer.
        let first_answers: Vec<_> = visible_answers.iter().filter(|answer| !answer.is_answer()).cloned().collect();
        let mut is_accepted = false;
        let mut mismatches = Vec::new();
        for gate in subscriptions.iter().filter(|gate| **gate.agent.name() == *agent) {
            let match_with = |answers| match_again(gate, &artifact, answers, nothing_on_record);
            match match_with(&first_answers).or_else(|_| match_with(&visible_answers)) {
                Ok(()) => is_accepted = true,
                Err(mismatch) => mismatches.push(Reason::from_mismatch(mismatch, gate.spec, &artifact)),
            }
        }
        // These reasons concern the agent as a whole, so each of its gates repeats them.
        mismatches.dedup_by(|reason, earlier| {
            matches!(reason, Reason::Hidden(_) | Reason::HandedOff(_) | Reason::OwnOutput)
                && discriminant(reason) == discriminant(earlier)
        });
        if reasons.is_empty() && is_accepted {
            let has_callees = registered.with_backup().any(|agent| !agent.behavior.inner_workflows.is_empty());
            reasons.push(match lost_at {
                _ if history.cancelled => Reason::Cancelled,
                Some(judge) => Reason::LostRace(judge.to_owned()),
                None if has_callees && (all_active > 0 || is_waiting) => Reason::Calling,
                None => Reason::Unrecorded,
            });
        }
        reasons.extend(mismatches);

        let withheld = runtime.matcher.withheld(&artifact);
        if reasons.is_empty() {
            // An agent whose `when(..)` waits for an answer consumes that answer, although none of its slots takes it.
            let is_consumer = withheld.iter().flat_map(Withheld::consumers).any(|consumer| consumer == agent);
            reasons.push(if is_consumer { Reason::Hidden(artifact.visibility().clone()) } else { Reason::NotConsumed });
        }
        // An outside publish has a parent only if it is a reply.
        let replied_to = if artifact.produced_by() == EXTERNAL { artifact.parents().to_vec() } else { Vec::new() };
        let reply_to = self.visible_ids(reader, replied_to).await?.pop();
        let is_out_of_reach = registered.workflow() != artifact.header().lineage.workflow();
        let is_withheld = withheld.is_some();
        Ok(Explanation { agent: agent.to_owned(), artifact, reply_to, is_withheld, is_out_of_reach, reasons })
    }

    /// The agents whose `first(..)` can make `agent` let go of this artifact without a record.
    fn race_judges(&self, agent: &str, artifact: &AnyArtifact) -> Vec<&str> {
        let runtime = self.runtime();
        let Some(id) = runtime.services.agent_id(agent) else { return Vec::new() };
        let mut slots = runtime.agents[id].declared.gates.iter().flat_map(|gate| gate.slots);
        let takes_first = slots.any(|slot| slot.take == Take::First && slot.info.name == artifact.type_name());
        let judges = takes_first.then_some(id).into_iter().chain(runtime.plan.may_be_stopped_by(id));
        judges.map(|judge| &**runtime.agents[judge].name()).collect()
    }
}

/// Matches a stored artifact against a gate again. A `semantic_match` uses the stored similarity, and no model.
fn match_again(
    gate: &Subscription,
    artifact: &AnyArtifact,
    answers: &[AnyArtifact],
    nothing_on_record: bool,
) -> Result<(), Mismatch> {
    let gate_match = gate.match_with_answers(artifact, answers)?;
    let Some(semantic) = gate.spec.semantic.filter(|semantic| semantic.slot == gate_match.slot) else { return Ok(()) };
    match check_similarity(semantic, artifact) {
        Some(outcome) => outcome,
        // A gate with a `when(..)` scores the artifact after it was stored, so the score is lost. If every other
        // condition holds and nothing followed, the score must have been too low.
        None if nothing_on_record && !gate.spec.when.is_empty() => Err(Mismatch::Semantic),
        None => Ok(()),
    }
}

impl Reason {
    fn from_mismatch(mismatch: Mismatch, gate: &GateSpec, artifact: &AnyArtifact) -> Self {
        match mismatch {
            Mismatch::Hidden => Self::Hidden(artifact.visibility().clone()),
            Mismatch::OwnOutput => Self::OwnOutput,
            Mismatch::Producer => Self::Filtered(format!("from({})", gate.from.join(", "))),
            Mismatch::Tags => Self::Filtered(format!("tags(\"{}\")", gate.tags.join("\", \""))),
            Mismatch::Topic => Self::Filtered(format!("watch(\"{}\")", gate.watch.join("\", \""))),
            Mismatch::Semantic => Self::Filtered("semantic_match".to_owned()),
            Mismatch::HandedElsewhere => Self::HandedOff(artifact.handed_to().map(str::to_owned)),
            Mismatch::When(UnmetCondition::Undecided { question }) => Self::Undecided(question.to_owned()),
            Mismatch::When(UnmetCondition::DecidedOtherwise { condition, answer }) => {
                Self::DecidedOtherwise { condition: condition.to_owned(), answer }
            }
            Mismatch::Dissimilar { query, similarity, threshold } => {
                Self::Dissimilar { query: query.to_owned(), similarity, threshold }
            }
            Mismatch::Filter(source) => Self::Filtered(format!("where = {source}")),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agent = &self.agent;
        let name = self.artifact.type_name();
        let sentence = |reason: &Reason| match reason {
            Reason::NotConsumed if self.is_out_of_reach => {
                format!("{agent} does not get this {name}, which is not in its own workflow")
            }
            Reason::NotConsumed => format!("{agent} does not consume {name}"),
            Reason::Hidden(visibility) => format!("{agent} may not see this {name}, which is {visibility}"),
            Reason::OwnOutput => format!("{agent} made this {name}, and does not trigger on its own output"),
            Reason::Filtered(filter) => format!("{agent} left this {name} alone, because it does not pass `{filter}`"),
            Reason::HandedOff(to) => {
                let producer = self.artifact.produced_by();
                let to = to.as_deref().unwrap_or("nobody");
                format!("{agent} did not get this {name}, because {producer} handed it to {to}")
            }
            Reason::Undecided(question) => format!("{agent} has no answer to {question} about this {name}"),
            Reason::DecidedOtherwise { condition, answer } => {
                format!("{agent} left this {name} alone, because it wants `{condition}` and the answer is {answer}")
            }
            Reason::Dissimilar { query, similarity, threshold } => format!(
                "{agent} left this {name} alone, because its similarity to {query:?} is {similarity:.3}, below {threshold}"
            ),
            Reason::Waiting(waiting) => waiting.to_string(),
            Reason::Running(_) => format!("{agent} fired on this {name}, and the run has not ended"),
            Reason::Calling => format!("{agent} fired on this {name}, and the run waits for an inner workflow"),
            Reason::Ran(run) => match (run.failure(), run.fallback()) {
                (Some(failure), _) => format!("{agent} fired on this {name}, and failed: {}", failure.message()),
                (None, Some(fallback)) => format!("{agent} fired on this {name}, and {fallback}"),
                (None, None) => format!("{agent} fired on this {name}, and succeeded"),
            },
            Reason::Expired(expired) => expired.to_string(),
            Reason::LostRace(judge) if judge == agent => {
                format!("{agent} let this {name} go, because another came first")
            }
            Reason::LostRace(judge) => {
                format!("{agent} was stopped on this {name}, because {judge} had its `first(..)`")
            }
            Reason::Cancelled => format!("{agent} accepted this {name}, but its cascade was cancelled"),
            Reason::Unrecorded => format!("{agent} accepted this {name}, but what followed is not on record"),
        };
        let mut sentences: Vec<_> = self.reasons.iter().map(sentence).collect();
        if let Some(id) = &self.reply_to {
            sentences.push(format!("this {name} is a reply to {id}"));
        }
        f.write_str(&sentences.join("\n"))
    }
}
