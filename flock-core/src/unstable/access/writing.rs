//! What a caller may change.

use serde_json::Value as Json;

use super::Access;
use crate::data::artifact::Metadata;
use crate::data::lineage::WorkflowId;
use crate::data::types::{TypeInfo, Value};
use crate::flock::Follower;
use crate::flock::publish::{PublishOptions, PublishRequest, publish_in_order, publish_value};
use crate::flock::tenant_ids::may_cancel;
use crate::runtime::matching::Subscription;
use crate::spec::{GateSpec, SlotSpec, Take, Tenancy};
use crate::store::Publisher;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Following, Result, Visibility};

/// The options of a caller's publish, as [`Publish`](crate::Publish) has them.
#[derive(Debug, Default)]
pub struct Submission {
    /// The artifact's id. It must be unique to this caller, since it never gets a tenant's prefix.
    pub id: Option<ArtifactId>,
    /// The cascade to publish into, as the caller writes its id. The default is a new one.
    pub correlation_id: Option<CorrelationId>,
    /// The artifact that the publish answers, which the caller must be able to see.
    pub reply_to: Option<ArtifactId>,
    /// Who may see the artifact. The default is everyone, or for a reply whoever may see what it answers.
    pub visibility: Option<Visibility>,
    /// The artifact's tags.
    pub tags: Vec<String>,
    /// The artifact's topic.
    pub topic: Option<String>,
    /// Whether the caller has had to prove who it is. Without authentication, anybody may publish for any tenant.
    pub is_authenticated: bool,
}

impl Access {
    /// Whether a publish would have to wait for room in the queue.
    pub fn is_full(&self) -> Result<bool> {
        self.flock.runtime().locked(|locked| locked.has_room(self.flock.caller()).map(|has_room| !has_room))
    }

    /// The visibility of a publish that names none: the caller's tenant if it has one, and else public. This fails if
    /// the type has consumers and none of them serves that tenant.
    pub fn default_visibility(&self, info: &TypeInfo) -> Result<Visibility> {
        let Some(tenant) = self.tenant() else {
            return Ok(Visibility::Public);
        };
        let gates = self.flock.runtime().matcher.subscriptions_in(WorkflowId::OUTERMOST, info);
        let serves_tenant = |gate: &Subscription| match gate.agent.declared.tenancy {
            Tenancy::None => false,
            Tenancy::One(served) => served == tenant,
            Tenancy::Each => true,
        };
        if gates.is_empty() || gates.iter().any(serves_tenant) {
            return Ok(Visibility::tenant(tenant));
        }
        Err(Error::Refused(format!(
            "this would be visible only to the tenant `{tenant}`, which no agent that consumes `{}` serves: give one \
             `per_tenant`, or publish with a `visibility`",
            info.name
        )))
    }

    /// Publishes JSON text as a value of this type.
    pub async fn publish(&self, info: &'static TypeInfo, payload: &str, submission: Submission) -> Result<AnyArtifact> {
        let PublishRequest { value, id, options } = self.publish_request(info, payload, submission).await?;
        let outcome = publish_value(self.flock.runtime(), self.flock.caller(), value, id, options).await;
        self.redact_error(outcome).await
    }

    /// Like [`publish`](Self::publish), and follows the artifact. The events include those that the caller may not see.
    pub async fn publish_and_follow(
        &self,
        info: &'static TypeInfo,
        payload: &str,
        submission: Submission,
    ) -> Result<Following> {
        let PublishRequest { value, id, mut options } = self.publish_request(info, payload, submission).await?;
        let follower = Follower::new(self.flock.runtime());
        options.follower = Some(follower.key());
        let outcome = publish_value(self.flock.runtime(), self.flock.caller(), value, id, options).await;
        follower.follow(self.redact_error(outcome).await?).await
    }

    /// Publishes in order, and returns one outcome for each value. The outer error concerns the whole flock.
    pub async fn publish_all(
        &self,
        publishes: Vec<(&'static TypeInfo, Json, Submission)>,
    ) -> Result<Vec<Result<AnyArtifact>>> {
        let mut requests = Vec::new();
        for (info, payload, submission) in publishes {
            requests.push(self.publish_request(info, &payload.to_string(), submission).await);
        }
        let mut outcomes = Vec::new();
        for outcome in publish_in_order(self.flock.runtime(), self.flock.caller(), requests).await? {
            outcomes.push(self.redact_error(outcome).await);
        }
        Ok(outcomes)
    }

    /// Rewrites an error so that it has ids as the caller writes them, and none that the caller may not see.
    pub(super) async fn redact_error<T>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Err(Error::Ambiguous { agent, type_name, candidates }) => {
                let candidates = self.flock.visible_ids(self.reader.as_ref(), candidates).await?;
                Err(Error::Ambiguous { agent, type_name, candidates })
            }
            Err(Error::Cancelled(cascade)) => Err(Error::Cancelled(self.cascade_name(&cascade).into())),
            outcome => outcome,
        }
    }

    /// Checks that the caller may make this publish, and parses its payload.
    pub(super) async fn publish_request(
        &self,
        info: &'static TypeInfo,
        payload: &str,
        submission: Submission,
    ) -> Result<PublishRequest> {
        let Submission { id, correlation_id: cascade, mut reply_to, visibility, tags, topic, is_authenticated } =
            submission;
        // The inputs of a workflow are checked by the publish itself.
        if self.workflow().is_none() && !self.is_input(info) {
            return Err(Error::Refused(format!("only the flock itself publishes a `{}`", info.name)));
        }
        if let Some(parent) = &mut reply_to
            && !self.is_unrestricted()
        {
            // This fails if the caller may not see the parent.
            *parent = self.artifact(parent.clone()).await?.id().clone();
        }
        let authenticated_caller = self.reader.clone().filter(|_| is_authenticated).map(Box::new);
        if let Some(caller) = &authenticated_caller
            && let Some(visibility) = &visibility
        {
            let names_other_tenant =
                |part: &Visibility| part.owner().is_some_and(|tenant| Some(tenant) != caller.tenant.as_deref());
            if visibility.resolve(caller.now, &Visibility::Public).parts().iter().any(names_other_tenant) {
                return Err(Error::Forbidden("a caller cannot publish to another tenant".to_owned()));
            }
        }
        let value = Value { info, payload: info.read_text(payload)? };
        let metadata = Metadata { tags, topic, ..Metadata::default() };
        let options = PublishOptions {
            cascade,
            visibility,
            metadata: metadata.into(),
            reply_to,
            authenticated_caller,
            id_is_unique: true,
            ..PublishOptions::default()
        };
        Ok(PublishRequest { value, id, options })
    }

    /// The artifact's value as JSON text, which is far smaller than a tree. Text from a store is not checked.
    pub fn payload_text(artifact: &AnyArtifact) -> serde_json::Result<String> {
        (artifact.header().info.methods.to_text)(artifact.payload())
    }

    /// Whether publishing `payload` would give the value that `artifact` has.
    pub fn has_payload(&self, artifact: &AnyArtifact, payload: &str) -> bool {
        let info = artifact.header().info;
        let Ok(value) = info.read_text(payload) else { return false };
        // The texts of equal values may differ, as in the order of a map. Mostly they do not, and no tree is built.
        (info.methods.to_text)(&*value).ok() == Self::payload_text(artifact).ok()
            || info.methods.write_json(&*value).ok() == artifact.to_json().ok()
    }

    /// Runs an agent once on inputs that would fill one of its gates, and returns the outputs that the caller may see.
    pub async fn invoke(
        &self,
        name: &str,
        inputs: Vec<(&'static TypeInfo, Box<str>)>,
        publish_outputs: bool,
    ) -> Result<Vec<AnyArtifact>> {
        let agent = self.flock.runtime().agent(name).ok_or_else(|| Error::UnknownAgent(name.to_owned()))?;
        let parse = |(info, json): (&'static TypeInfo, Box<str>)| Ok(Value { info, payload: info.read_text(&json)? });
        let mut inputs = inputs.into_iter().map(parse).collect::<Result<Vec<_>>>()?;
        let gates = agent.declared.gates;
        match gates.iter().find(|gate| fills_gate(&inputs, gate)) {
            Some(gate) => {
                inputs.sort_by_key(|input| gate.slots.iter().position(|slot| slot.info.name == input.info.name));
            }
            None if gates.is_empty() && inputs.is_empty() => {}
            None => return Err(Error::InvalidArgument(format!("`{name}` takes {}", describe_inputs(gates)))),
        }
        let invoke = self.flock.invocation(agent.clone(), inputs).publish_outputs(publish_outputs);
        let mut outputs = invoke.run_for(self.reader.as_ref()).await?;
        outputs.retain(|output| self.sees(output.visibility()));
        Ok(outputs)
    }

    /// Cancels a cascade that is the caller's, or that has no owner and no publish of another tenant.
    pub async fn cancel(&self, cascade: CorrelationId) -> Result<()> {
        if let Some(reader) = &self.reader
            && !may_cancel(&Publisher::of_caller(reader), &cascade, self.flock.runtime().store()).await?
        {
            return Err(Error::UnknownCascade(self.cascade_name(&cascade).into()));
        }
        self.flock.cancel(cascade).await
    }
}

/// Whether each slot of the gate gets as many inputs as it takes, and no input is left over.
fn fills_gate(inputs: &[Value], gate: &GateSpec) -> bool {
    let count = |slot: &SlotSpec| inputs.iter().filter(|input| input.info.name == slot.info.name).count();
    let fits = |slot: &SlotSpec| match slot.take {
        Take::Count(wanted) if gate.batch.is_some() => count(slot) >= wanted,
        Take::Count(wanted) => count(slot) == wanted,
        Take::All { .. } => true,
        Take::Maybe => count(slot) <= 1,
        Take::First => count(slot) == 1,
    };
    gate.slots.iter().all(fits) && gate.slots.iter().map(count).sum::<usize>() == inputs.len()
}

/// What the gates take, for an error message: "1 Order and 2 Quote, or any number of Bid".
fn describe_inputs(gates: &[GateSpec]) -> String {
    let describe_gate = |gate: &GateSpec| {
        let describe_slot = |slot: &SlotSpec| match slot.take {
            Take::Count(count) if gate.batch.is_some() => format!("at least {count} {}", slot.info.name),
            Take::Count(count) => format!("{count} {}", slot.info.name),
            Take::All { .. } => format!("any number of {}", slot.info.name),
            Take::Maybe => format!("at most 1 {}", slot.info.name),
            Take::First => format!("1 {}", slot.info.name),
        };
        gate.slots.iter().map(describe_slot).collect::<Vec<_>>().join(" and ")
    };
    if gates.is_empty() {
        "no input".to_owned()
    } else {
        gates.iter().map(describe_gate).collect::<Vec<_>>().join(", or ")
    }
}
