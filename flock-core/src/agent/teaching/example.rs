//! One example: inputs, and the outputs that are right for them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use uuid::Uuid;

use crate::agent::journal::canonical_json;
use crate::base::clock::Time;
use crate::data::artifact::Header;
use crate::data::lineage::Lineage;
use crate::data::types::{TypeInfo, Value, Values};
use crate::{AnyArtifact, ArtifactId, CorrelationId, IntoExampleOutput};

/// Inputs of an agent, with the outputs that are right for them. An engine gets these from
/// [`Contract::examples`](crate::Contract::examples).
///
/// Its artifacts are never published, and only their types and values mean anything. Cloning it is cheap.
#[derive(Clone)]
pub struct Example(Arc<ExampleInner>);

struct ExampleInner {
    inputs: Vec<AnyArtifact>,
    outputs: Vec<AnyArtifact>,
    digest: OnceLock<Uuid>,
}

impl Example {
    /// Nothing is validated until an agent gets the example.
    pub(crate) fn new<Output: Values>(input: impl Values, output: impl IntoExampleOutput<Output>) -> Self {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        input.put(&mut inputs);
        output.into_example_output().put(&mut outputs);
        Self::of_values(inputs, outputs)
    }

    /// Both lists are in declared order.
    pub(crate) fn of_values(inputs: Vec<Value>, outputs: Vec<Value>) -> Self {
        let created_at = Time::default();
        let lineage = Arc::new(Lineage::new(CorrelationId::generate(created_at)));
        let to_artifact = |value: Value| {
            let info = value.info;
            let id = ArtifactId::generate(created_at);
            value.into_artifact(Header { info, id, created_at, lineage: lineage.clone(), origin: None, metadata: None })
        };
        Self::of_artifacts(
            inputs.into_iter().map(to_artifact).collect(),
            outputs.into_iter().map(to_artifact).collect(),
        )
    }

    fn of_artifacts(inputs: Vec<AnyArtifact>, outputs: Vec<AnyArtifact>) -> Self {
        Self(Arc::new(ExampleInner { inputs, outputs, digest: OnceLock::new() }))
    }

    /// The inputs, in declared order.
    pub fn inputs(&self) -> &[AnyArtifact] {
        &self.0.inputs
    }

    /// The right outputs, in declared order. The answer to a question is a [`Decision`](crate::Decision).
    pub fn outputs(&self) -> &[AnyArtifact] {
        &self.0.outputs
    }

    pub(crate) fn input_values(&self) -> Vec<Value> {
        self.inputs().iter().map(AnyArtifact::to_value).collect()
    }

    pub(crate) fn outputs_of(&self, info: &TypeInfo) -> impl Iterator<Item = &AnyArtifact> {
        self.outputs().iter().filter(move |output| output.header().info.is(info))
    }

    /// The same inputs with the outputs of these types alone.
    pub(crate) fn with_only(&self, types: &[&TypeInfo]) -> Self {
        let outputs: Vec<_> = types.iter().flat_map(|info| self.outputs_of(info)).cloned().collect();
        if outputs.len() == self.outputs().len() {
            return self.clone();
        }
        Self::of_artifacts(self.inputs().to_vec(), outputs)
    }

    /// A hash of the examples and their order, which is the same in every process. `None` if there are none.
    pub(crate) fn digest_of(examples: &[Self]) -> Option<String> {
        let digests: Vec<u8> = examples.iter().flat_map(|example| example.digest().into_bytes()).collect();
        (!examples.is_empty()).then(|| Uuid::new_v5(&Uuid::NAMESPACE_OID, &digests).simple().to_string())
    }

    fn digest(&self) -> Uuid {
        // A value that has no JSON is refused with the agent's other problems.
        let describe = |it: &AnyArtifact| (it.type_name().to_owned(), canonical_json::of_value(&it.to_value()).ok());
        *self.0.digest.get_or_init(|| {
            let sides = [self.inputs(), self.outputs()].map(|side| Vec::from_iter(side.iter().map(describe)));
            Uuid::new_v5(&Uuid::NAMESPACE_OID, serde_json::json!(sides).to_string().as_bytes())
        })
    }
}

impl fmt::Debug for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Example").field("inputs", &self.inputs()).field("outputs", &self.outputs()).finish()
    }
}
