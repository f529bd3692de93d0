//! Which runs of a cascade descend from which artifact, to add up their usage.
//!
//! It is built once and then extended, as part of the cascade's tally. An answer then costs as much as the artifact has
//! descendants, however large its cascade is.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{AnyStore, Query, RunRecord};
use crate::base::clock::Time;
use crate::board::ArtifactRef;
use crate::data::artifact::Origin;
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, ArtifactId, ArtifactUsage, CorrelationId, Result, Usage, Visibility};

/// How many artifacts are loaded at once.
const PAGE: usize = 500;
/// Roughly what an artifact or a run takes here.
const BYTES_EACH: usize = 300;

#[derive(Default)]
pub(super) struct Descent {
    /// The runs that have yet to get their step.
    new_runs: Vec<RunRecord>,
    artifacts: HashMap<ArtifactId, Node>,
    steps: Vec<Step>,
    step_numbers: HashMap<Arc<Origin>, usize>,
}

#[derive(Default)]
struct Node {
    /// Empty if the store no longer has the artifact.
    type_name: Box<str>,
    /// The steps that have it as an input.
    consumers: SmallVec<[usize; 2]>,
}

/// One list of inputs, with what has come of it.
#[derive(Default)]
struct Step {
    /// How many inputs it has of each type.
    input_counts: SmallVec<[(Box<str>, usize); 1]>,
    /// Those of its artifacts that have led to a run.
    children: Vec<ArtifactId>,
    /// Its run and the retries of that, if they called a model.
    runs: Vec<ModelRun>,
}

struct ModelRun {
    finished_at: Time,
    usage: Usage,
    visibility: Visibility,
}

/// What is kept of an artifact that was loaded.
struct Link {
    type_name: Box<str>,
    /// `None` also if its parents cannot descend from anything in this cascade.
    origin: Option<Arc<Origin>>,
}

impl Link {
    fn of(artifact: &AnyArtifact, cascade: &CorrelationId) -> Self {
        let may_lead_here = artifact.correlation_id() == cascade || artifact.lineage().cascades().nth(1).is_some();
        Self {
            type_name: artifact.type_name().into(),
            origin: artifact.header().origin.clone().filter(|_| may_lead_here),
        }
    }
}

impl Descent {
    pub(super) fn bytes(&self) -> usize {
        BYTES_EACH * (self.artifacts.len() + self.steps.len() + self.new_runs.len())
    }

    /// A run without usage matters only as the origin of an artifact, and is then found through that.
    pub(super) fn add_runs(&mut self, runs: &[RunRecord]) {
        self.new_runs.extend(runs.iter().filter(|run| run.usage().calls() > 0).cloned());
    }

    /// Links the new runs to their ancestors. If it fails or is dropped, nothing has changed.
    pub(super) async fn link_new_runs(&mut self, store: &AnyStore, cascade: &CorrelationId) -> Result<()> {
        let links = self.load_new_ancestors(store, cascade).await?;
        for (id, link) in &links {
            self.artifacts.entry(id.clone()).or_default().type_name.clone_from(&link.type_name);
        }
        let mut last: Option<(Arc<Origin>, usize)> = None;
        for (id, origin) in links.into_iter().filter_map(|(id, link)| Some((id, link.origin?))) {
            // Siblings share their origin, which may be long to hash.
            last.take_if(|(last, _)| !Arc::ptr_eq(last, &origin));
            let (_, step) = *last.get_or_insert_with(|| (origin.clone(), self.step_of(&origin)));
            self.steps[step].children.push(id);
        }
        for run in std::mem::take(&mut self.new_runs) {
            let step = self.step_of(&run.origin);
            let runs = &mut self.steps[step].runs;
            // A history may repeat a run that the cascade shares with another.
            if !runs.iter().any(|known| known.finished_at == run.finished_at && known.usage == run.usage()) {
                let (finished_at, usage) = (run.finished_at, run.usage());
                runs.push(ModelRun { finished_at, usage, visibility: run.visibility().clone() });
            }
        }
        Ok(())
    }

    async fn load_new_ancestors(&self, store: &AnyStore, cascade: &CorrelationId) -> Result<Vec<(ArtifactId, Link)>> {
        let mut links = Vec::new();
        let mut asked_for = HashSet::default();
        let mut origins = Vec::from_iter(self.new_runs.iter().map(|run| run.origin.clone()));
        while !origins.is_empty() {
            origins.dedup_by(|one, other| Arc::ptr_eq(one, other));
            let inputs = origins.iter().flat_map(|origin| &origin.inputs);
            let is_new = |id: &&ArtifactId| !self.artifacts.contains_key(*id) && asked_for.insert((*id).clone());
            let wanted = Vec::from_iter(inputs.filter(is_new).cloned());
            origins.clear();
            for ids in wanted.chunks(PAGE) {
                for artifact in store.artifacts(&Query::new().ids(ids)).await? {
                    let link = Link::of(&artifact, cascade);
                    origins.extend(link.origin.clone());
                    links.push((artifact.id().clone(), link));
                }
            }
        }
        Ok(links)
    }

    fn step_of(&mut self, origin: &Arc<Origin>) -> usize {
        if let Some(number) = self.step_numbers.get(origin) {
            return *number;
        }
        let (number, mut step) = (self.steps.len(), Step::default());
        for input in &origin.inputs {
            let Node { type_name, consumers } = self.artifacts.entry(input.clone()).or_default();
            consumers.push(number);
            match step.input_counts.iter_mut().find(|(name, _)| name == type_name) {
                Some((_, count)) => *count += 1,
                None => step.input_counts.push((type_name.clone(), 1)),
            }
        }
        self.steps.push(step);
        self.step_numbers.insert(origin.clone(), number);
        number
    }

    pub(super) fn usage_of(&self, root: &ArtifactId, reader: Option<&ReaderIdentity>) -> ArtifactUsage {
        // For each step and type, how many of those inputs descend from the root.
        let mut descending = HashMap::<(usize, &str), usize>::default();
        let reached = self.steps_below(vec![root], |step, type_name| {
            *descending.entry((step, type_name)).or_default() += 1;
        });
        let has_others = |step: usize, type_name: &str, count: usize| {
            self.steps[step].input_counts.iter().any(|(name, all)| **name == *type_name && *all > count)
        };
        let merging = descending.into_iter().filter(|((step, name), count)| has_others(*step, name, *count));
        let mut shared = HashSet::from_iter(merging.map(|((step, _), _)| step));
        let merged = Vec::from_iter(shared.iter().flat_map(|step| &self.steps[*step].children));
        shared.extend(self.steps_below(merged, |_, _| {}));

        // In order, since the sum of costs depends on it.
        let mut reached = Vec::from_iter(reached);
        reached.sort_unstable();
        let mut usage = ArtifactUsage::default();
        for step in reached {
            let is_visible = |run: &&ModelRun| reader.is_none_or(|reader| reader.sees(&run.visibility));
            let used = self.steps[step].runs.iter().filter(is_visible).map(|run| run.usage).sum();
            *(if shared.contains(&step) { &mut usage.shared } else { &mut usage.own }) += used;
        }
        usage
    }

    /// The steps that descend from `artifacts`. `on_input` gets a step and a type for each input on the way.
    fn steps_below<'a>(
        &'a self,
        mut artifacts: Vec<&'a ArtifactId>,
        mut on_input: impl FnMut(usize, &'a str),
    ) -> HashSet<usize> {
        let mut steps = HashSet::default();
        while let Some(artifact) = artifacts.pop() {
            let Some(Node { type_name, consumers }) = self.artifacts.get(artifact) else { continue };
            for step in consumers {
                on_input(*step, type_name);
                if steps.insert(*step) {
                    artifacts.extend(&self.steps[*step].children);
                }
            }
        }
        steps
    }
}
