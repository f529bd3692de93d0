//! What a caller may change.

use serde_json::Value as Json;

use super::Access;
use crate::data::artifact::Metadata;
use crate::data::types::{TypeInfo, Value};
use crate::flock::publish::{Options, PublishRequest, publish_in_order, publish_value};
use crate::flock::tenant_ids::may_cancel;
use crate::runtime::matching::Subscription;
use crate::spec::{GateSpec, SlotSpec, Take, Tenancy};
use crate::store::Publisher;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, Visibility};

/// A publish, with the options of [`Publish`](crate::Publish).
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Submission {
    /// Unique to this caller, and so never moved among the ids of its tenant.
    pub id: Option<ArtifactId>,
    pub correlation_id: Option<CorrelationId>,
    pub reply_to: Option<ArtifactId>,
    pub visibility: Option<Visibility>,
    pub tags: Vec<String>,
    pub topic: Option<String>,
    /// Whether the caller has had to prove who it is. Where nobody can, everybody may speak for a tenant.
    pub is_authenticated: bool,
}

impl Access {
    /// Whether a publish would have to wait for room in the queue.
    pub fn is_full(&self) -> Result<bool> {
        self.flock.runtime().locked(|locked| locked.has_room(self.flock.caller()).map(|has_room| !has_room))
    }

    /// For a publish that names none. A tenant's stays its own, and is refused if that would keep it from every agent.
    pub fn default_visibility(&self, info: &TypeInfo) -> Result<Visibility> {
        let Some(tenant) = self.tenant() else {
            return Ok(Visibility::Public);
        };
        let (gates, own) = (self.flock.runtime().matcher.subscriptions(info), Visibility::tenant(tenant));
        let serves = |gate: &Subscription| match gate.agent.declared.tenancy {
            Tenancy::None => false,
            Tenancy::One(served) => served == tenant,
            Tenancy::Each => true,
        };
        if gates.is_empty() || gates.iter().any(serves) {
            return Ok(own);
        }
        Err(Error::Refused(format!(
            "this would be visible only to the tenant `{tenant}`, which no agent that consumes `{}` serves: give one \
             `per_tenant`, or publish with a `visibility`",
            info.name
        )))
    }

    /// Publishes JSON as a value of this type.
    pub async fn publish(
        &self,
        info: &'static TypeInfo,
        payload: &Json,
        submission: Submission,
    ) -> Result<AnyArtifact> {
        let PublishRequest { value, id, options } = self.read(info, payload, submission).await?;
        self.as_seen(publish_value(self.flock.runtime(), self.flock.caller(), value, id, options).await).await
    }

    /// Publishes in this order. The outer error is the flock's, and an inner one is that of its value.
    pub async fn publish_all(
        &self,
        all: Vec<(&'static TypeInfo, Json, Submission)>,
    ) -> Result<Vec<Result<AnyArtifact>>> {
        let mut values = Vec::new();
        for (info, payload, submission) in all {
            values.push(self.read(info, &payload, submission).await);
        }
        let mut outcomes = Vec::new();
        for outcome in publish_in_order(self.flock.runtime(), self.flock.caller(), values).await? {
            outcomes.push(self.as_seen(outcome).await);
        }
        Ok(outcomes)
    }

    /// A refusal has ids as the caller writes them, and none of what it may not see.
    async fn as_seen(&self, outcome: Result<AnyArtifact>) -> Result<AnyArtifact> {
        match outcome {
            Err(Error::Ambiguous { agent, type_name, candidates }) => {
                let candidates = self.flock.seen_among(self.reader.as_ref(), candidates).await?;
                Err(Error::Ambiguous { agent, type_name, candidates })
            }
            Err(Error::Cancelled(cascade)) => Err(Error::Cancelled(self.name_of(&cascade).into())),
            outcome => outcome,
        }
    }

    async fn read(&self, info: &'static TypeInfo, payload: &Json, submission: Submission) -> Result<PublishRequest> {
        let Submission { id, correlation_id: cascade, mut reply_to, visibility, tags, topic, is_authenticated } =
            submission;
        if self.workflow().is_none() && !self.is_input(info) {
            return Err(Error::Refused(format!("only the flock itself publishes a `{}`", info.name)));
        }
        if let Some(parent) = reply_to.as_mut().filter(|_| self.reader.is_some()) {
            *parent = self.artifact(parent.clone()).await?.id().clone();
        }
        let caller = self.reader.clone().filter(|_| is_authenticated).map(Box::new);
        if let Some((caller, visibility)) = caller.as_ref().zip(visibility.as_ref()) {
            let is_foreign = |part: &Visibility| part.owner().is_some_and(|it| Some(it) != caller.tenant.as_deref());
            if visibility.resolve(caller.now, &Visibility::Public).parts().iter().any(is_foreign) {
                return Err(Error::Forbidden("a caller cannot publish to another tenant".to_owned()));
            }
        }
        let value = Value { info, payload: info.read_json(payload)? };
        let metadata = Metadata { tags, topic, ..Metadata::default() };
        let options = Options {
            cascade,
            visibility,
            metadata,
            reply_to,
            authenticated_caller: caller,
            id_is_unique: true,
            ..Options::default()
        };
        Ok(PublishRequest { value, id, options })
    }

    /// Whether publishing `payload` would give the value that `artifact` has.
    pub fn has_payload(&self, artifact: &AnyArtifact, payload: &Json) -> bool {
        let info = artifact.header().info;
        info.read_json(payload).is_ok_and(|value| info.methods.write_json(&*value).ok() == artifact.to_json().ok())
    }

    /// Runs an agent once on inputs that would fill one of its gates, and gives the outputs that the caller may see.
    pub async fn invoke(
        &self,
        name: &str,
        inputs: Vec<(&'static TypeInfo, Json)>,
        publish_outputs: bool,
    ) -> Result<Vec<AnyArtifact>> {
        let agent = self.flock.runtime().agent(name).ok_or_else(|| Error::UnknownAgent(name.to_owned()))?;
        let read = |(info, json): (&'static TypeInfo, _)| Ok(Value { info, payload: info.read_json(&json)? });
        let mut inputs = inputs.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        let gates = agent.declared.gates;
        match gates.iter().find(|gate| fill(&inputs, gate)) {
            Some(gate) => inputs.sort_by_key(|it| gate.slots.iter().position(|slot| slot.info.name == it.info.name)),
            None if gates.is_empty() && inputs.is_empty() => {}
            None => return Err(Error::InvalidArgument(format!("`{name}` takes {}", wanted(gates)))),
        }
        let mut invoke = self.flock.invoke_registered::<()>(agent.clone(), ()).publish_outputs(publish_outputs);
        invoke.inputs = inputs;
        let mut outputs = invoke.artifacts(self.reader.as_ref()).await?;
        outputs.retain(|output| self.sees(output.visibility()));
        Ok(outputs)
    }

    /// Cancels a cascade that is the caller's, or common and free of other tenants' work.
    pub async fn cancel(&self, cascade: CorrelationId) -> Result<()> {
        if let Some(reader) = &self.reader
            && !may_cancel(&Publisher::of_caller(reader), &cascade, self.flock.runtime().store()).await?
        {
            return Err(Error::UnknownCascade(self.name_of(&cascade).into()));
        }
        self.flock.cancel(cascade).await
    }
}

fn fill(inputs: &[Value], gate: &GateSpec) -> bool {
    let count = |slot: &SlotSpec| inputs.iter().filter(|input| input.info.name == slot.info.name).count();
    let fits = |slot: &SlotSpec| match slot.take {
        Take::Count(wanted) if gate.batch.is_some() => count(slot) >= wanted,
        Take::Count(wanted) => count(slot) == wanted,
        Take::All { .. } => true,
    };
    gate.slots.iter().all(fits) && gate.slots.iter().map(count).sum::<usize>() == inputs.len()
}

fn wanted(gates: &[GateSpec]) -> String {
    let of_gate = |gate: &GateSpec| {
        let of_slot = |slot: &SlotSpec| match slot.take {
            Take::Count(count) if gate.batch.is_some() => format!("at least {count} {}", slot.info.name),
            Take::Count(count) => format!("{count} {}", slot.info.name),
            Take::All { .. } => format!("any number of {}", slot.info.name),
        };
        gate.slots.iter().map(of_slot).collect::<Vec<_>>().join(" and ")
    };
    if gates.is_empty() { "no input".to_owned() } else { gates.iter().map(of_gate).collect::<Vec<_>>().join(", or ") }
}
