//! Why an agent did or did not fire on an artifact.

use std::fmt;
use std::mem::discriminant;

use super::Flock;
use crate::board::when::UnmetCondition;
use crate::data::artifact::EXTERNAL;
use crate::data::record::RunRecord;
use crate::data::visibility::Reader;
use crate::runtime::Unfinished;
use crate::runtime::matching::{Mismatch, Subscription, check_similarity};
use crate::spec::GateSpec;
use crate::{AgentName, AnyArtifact, ArtifactId, Error, Expired, Result, RunId, Visibility, Waiting, Withheld};

/// What became of one artifact at one agent. It prints one sentence a line.
#[derive(Clone, Debug)]
pub struct Explanation {
    agent: String,
    artifact: AnyArtifact,
    reply_to: Option<ArtifactId>,
    is_withheld: bool,
    reasons: Vec<Reason>,
}

/// One thing that became of an artifact at an agent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reason {
    /// No gate of the agent names its type.
    NotConsumed,
    /// The agent may not see it.
    Hidden(Visibility),
    /// The agent made it, and does not trigger on its own output.
    OwnOutput,
    /// It did not pass this filter of a gate, such as a `from(..)`, `watch(..)` or `where`, as it was written.
    Filtered(String),
    /// Its producer's `hand_off` chose this other agent, or nobody.
    HandedOff(Option<String>),
    /// A `when(..)` needs the answer to this question, and there is none about it that the agent may see.
    Undecided(String),
    /// An answer about it is not what a `when(..)` asks for.
    #[non_exhaustive]
    DecidedOtherwise {
        /// As it was written, such as `Route::Tech`.
        condition: String,
        /// Such as "billing (0.93)".
        answer: String,
    },
    /// It is too far from a query of a `semantic_match`.
    #[non_exhaustive]
    Dissimilar {
        /// The query.
        query: String,
        /// The cosine that was measured when it was published.
        similarity: f32,
        /// The least that the gate takes.
        threshold: f32,
    },
    /// A gate holds it.
    Waiting(Waiting),
    /// A run on it is queued or executing.
    Running(RunId),
    /// A run on it has ended, well or badly.
    Ran(RunRecord),
    /// A gate let it go.
    Expired(Expired),
    /// Its cascade was cancelled before a run on it had ended.
    Cancelled,
    /// A gate accepted it, but the flock has shut down, or retention has dropped the record of what followed.
    Unrecorded,
}

impl Explanation {
    /// Whether a run on the artifact has started.
    pub fn fired(&self) -> bool {
        self.reasons.iter().any(|reason| matches!(reason, Reason::Running(_) | Reason::Ran(_)))
    }

    /// Whether the artifact has consumers and [none of them](crate::Withheld) may see it.
    pub fn is_withheld(&self) -> bool {
        self.is_withheld
    }

    /// What the artifact answers, if it was published with `reply_to`.
    pub fn reply_to(&self) -> Option<&ArtifactId> {
        self.reply_to.as_ref()
    }

    /// At least one. An agent with several gates may have several.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }
}

impl<W> Flock<W> {
    /// Says why an agent did or did not fire on an artifact. Give the agent as to [`invoke`](Self::invoke), or its
    /// name. It asks the gate's predicates again, but no model.
    pub async fn explain<Kind>(
        &self,
        agent: impl AgentName<Kind>,
        artifact: impl Into<ArtifactId>,
    ) -> Result<Explanation> {
        let agent = agent.agent_name();
        self.explain_to(None, &agent, self.artifact(artifact.into()).await?).await
    }

    /// From what `reader` may see, as if nothing else had happened.
    pub(crate) async fn explain_to(
        &self,
        reader: Option<&Reader>,
        agent: &str,
        artifact: AnyArtifact,
    ) -> Result<Explanation> {
        let (runtime, sees) = (self.runtime(), |visibility: &Visibility| reader.is_none_or(|it| it.sees(visibility)));
        let registered = runtime.agent(agent).ok_or_else(|| Error::UnknownAgent(agent.to_owned()))?;
        let (id, cascade) = (artifact.id(), artifact.correlation_id());

        let Unfinished { waiting, runs: mut running, .. } =
            runtime.driver().unfinished(runtime, cascade, reader).await?;
        let mut history = runtime.store().history(cascade).await?;
        history.runs.retain(|run| sees(run.visibility()));
        let ran: Vec<_> =
            history.runs.into_iter().filter(|run| run.agent() == agent && run.inputs().contains(id)).collect();
        running.retain(|run| **runtime.agents[run.agent].name() == *agent && run.inputs.contains(id));
        let running = running.iter().map(|run| run.id(runtime));

        let mut reasons: Vec<_> =
            running.filter(|id| ran.iter().all(|run| run.id() != *id)).map(Reason::Running).collect();
        reasons.extend(ran.into_iter().map(Reason::Ran));
        reasons.extend(
            waiting.into_iter().filter(|it| it.agent() == agent && it.artifacts().contains(id)).map(Reason::Waiting),
        );
        for expired in history.expired.into_iter().filter(|it| it.agent() == agent && it.artifact() == id) {
            let candidates = self.seen_among(reader, expired.candidates.clone()).await?;
            reasons.push(Reason::Expired(Expired { candidates, ..expired }));
        }

        let answers = runtime.matcher.answers_about(std::slice::from_ref(&artifact)).await?;
        let (answers, hidden): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| sees(answer.visibility()));
        // To say that the artifact has passed a `when(..)` would give the hidden answer away.
        if hidden.iter().any(|answer| registered.declared.gates.iter().any(|gate| gate.awaits(answer))) {
            reasons.retain(|reason| matches!(reason, Reason::Ran(_)));
        }

        let gates =
            runtime.matcher.subscriptions(artifact.header().info).iter().filter(|it| **it.agent.name() == *agent);
        let (mut accepted, mut mismatches) = (false, Vec::new());
        for gate in gates {
            match judge(gate, &artifact, &answers, reasons.is_empty() && !history.cancelled) {
                Ok(()) => accepted = true,
                Err(mismatch) => mismatches.push(Reason::of(mismatch, gate.spec, &artifact)),
            }
        }
        // These hold for the agent, so each of its gates gives them.
        mismatches.dedup_by(|reason, earlier| {
            matches!(reason, Reason::Hidden(_) | Reason::HandedOff(_) | Reason::OwnOutput)
                && discriminant(reason) == discriminant(earlier)
        });
        if reasons.is_empty() && accepted {
            reasons.push(if history.cancelled { Reason::Cancelled } else { Reason::Unrecorded });
        }
        reasons.extend(mismatches);
        let withheld = runtime.matcher.withheld(&artifact);
        if reasons.is_empty() {
            // An agent that waits for an answer has no gate that takes it.
            let awaits_it = withheld.iter().flat_map(Withheld::consumers).any(|consumer| consumer == agent);
            reasons.push(if awaits_it { Reason::Hidden(artifact.visibility().clone()) } else { Reason::NotConsumed });
        }
        let replied = if artifact.produced_by() == EXTERNAL { artifact.parents().to_vec() } else { Vec::new() };
        let reply_to = self.seen_among(reader, replied).await?.pop();
        let is_withheld = withheld.is_some();
        Ok(Explanation { agent: agent.to_owned(), artifact, reply_to, is_withheld, reasons })
    }
}

fn judge(
    gate: &Subscription,
    artifact: &AnyArtifact,
    answers: &[AnyArtifact],
    is_untouched: bool,
) -> Result<(), Mismatch> {
    let gate_match = gate.judge_decided(artifact, answers)?;
    match gate
        .spec
        .semantic
        .filter(|semantic| semantic.slot == gate_match.slot)
        .map(|semantic| check_similarity(semantic, artifact))
    {
        Some(Some(outcome)) => outcome,
        // Beside a `when` it is measured after it was stored.
        Some(None) if is_untouched && !gate.spec.when.is_empty() => Err(Mismatch::Meaning),
        _ => Ok(()),
    }
}

impl Reason {
    fn of(mismatch: Mismatch, gate: &GateSpec, artifact: &AnyArtifact) -> Self {
        match mismatch {
            Mismatch::Hidden => Self::Hidden(artifact.visibility().clone()),
            Mismatch::OwnOutput => Self::OwnOutput,
            Mismatch::Producer => Self::Filtered(format!("from({})", gate.from.join(", "))),
            Mismatch::Tags => Self::Filtered(format!("tags(\"{}\")", gate.tags.join("\", \""))),
            Mismatch::Topic => Self::Filtered(format!("watch(\"{}\")", gate.watch.join("\", \""))),
            Mismatch::Meaning => Self::Filtered("semantic_match".to_owned()),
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
        let (agent, name) = (&self.agent, self.artifact.type_name());
        let sentence = |reason: &Reason| match reason {
            Reason::NotConsumed => format!("{agent} does not consume {name}"),
            Reason::Hidden(visibility) => format!("{agent} may not see this {name}, which is {visibility}"),
            Reason::OwnOutput => format!("{agent} made this {name}, and does not trigger on its own output"),
            Reason::Filtered(filter) => format!("{agent} left this {name} alone, because it does not pass `{filter}`"),
            Reason::HandedOff(to) => {
                let (producer, to) = (self.artifact.produced_by(), to.as_deref().unwrap_or("nobody"));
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
            Reason::Ran(run) => match run.failure() {
                Some(failure) => format!("{agent} fired on this {name}, and failed: {}", failure.message()),
                None => format!("{agent} fired on this {name}, and succeeded"),
            },
            Reason::Expired(expired) => expired.to_string(),
            Reason::Cancelled => format!("{agent} accepted this {name}, but its cascade was cancelled"),
            Reason::Unrecorded => format!("{agent} accepted this {name}, but what followed is not on record"),
        };
        let reply = self.reply_to.iter().map(|id| format!("this {name} is a reply to {id}"));
        f.write_str(&self.reasons.iter().map(sentence).chain(reply).collect::<Vec<_>>().join("\n"))
    }
}
