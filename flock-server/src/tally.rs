//! The counters of `/metrics`. They are kept by who may see them, so that each caller gets the sum of what it may.

use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;
use std::sync::Arc;

use flock_core::store::RunRecord;
use flock_core::unstable::{Access, Observer};
use flock_core::{AnyArtifact, Flock, Usage, Visibility};
use parking_lot::{Mutex, MutexGuard};

use crate::visibility::embargo;

/// Callers choose visibilities, so their number needs a bound. Any further ones count for the operator alone.
const MAX_VISIBILITIES: usize = 10_000;
/// The upper ends of the buckets for the time of a run, in seconds.
pub(crate) const BUCKETS: [f64; 10] = [0.001, 0.01, 0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0];

#[derive(Default)]
pub(crate) struct Tally(Mutex<ByVisibility>);

#[derive(Default)]
struct ByVisibility {
    known: HashMap<Visibility, Counts>,
    hidden: Counts,
}

#[derive(Default)]
pub(crate) struct Counts {
    /// Without the artifacts of inner workflows, whose types may have the names of the flock's own.
    pub(crate) by_type: BTreeMap<String, u64>,
    pub(crate) by_agent: BTreeMap<String, Runs>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Runs {
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) seconds: f64,
    /// How many took no longer than each of the `BUCKETS`.
    pub(crate) within: [u64; BUCKETS.len()],
    pub(crate) usage: Usage,
}

impl AddAssign for Runs {
    fn add_assign(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.failed += other.failed;
        self.seconds += other.seconds;
        self.within.iter_mut().zip(other.within).for_each(|(count, more)| *count += more);
        self.usage += other.usage;
    }
}

fn add<V: AddAssign>(counts: &mut BTreeMap<String, V>, name: &str, more: V) {
    match counts.get_mut(name) {
        Some(count) => *count += more,
        None => _ = counts.insert(name.to_owned(), more),
    }
}

impl Tally {
    pub(crate) fn of(flock: &Flock) -> Arc<Self> {
        let tally = Arc::new(Self::default());
        Access::unrestricted(flock.clone()).observe(Arc::<Self>::downgrade(&tally));
        tally
    }

    pub(crate) fn seen_by(&self, caller: &Access) -> Counts {
        let (all, mut sum) = (self.all(), Counts::default());
        let seen = all.known.iter().filter(|(visibility, _)| caller.sees(visibility)).map(|(_, counts)| counts);
        for counts in seen.chain(caller.is_unrestricted().then_some(&all.hidden)) {
            counts.by_type.iter().for_each(|(name, count)| add(&mut sum.by_type, name, *count));
            counts.by_agent.iter().for_each(|(name, runs)| add(&mut sum.by_agent, name, *runs));
        }
        sum
    }

    fn all(&self) -> MutexGuard<'_, ByVisibility> {
        self.0.lock()
    }

    fn count(&self, visibility: &Visibility, count: impl FnOnce(&mut Counts)) {
        let ByVisibility { known, hidden } = &mut *self.all();
        // Each embargo has its own end, so they would crowd out the rest.
        let has_room = known.len() < MAX_VISIBILITIES && embargo(visibility).is_none();
        match known.get_mut(visibility) {
            Some(counts) => count(counts),
            None if has_room || *visibility == Visibility::Public => {
                count(known.entry(visibility.clone()).or_default())
            }
            None => count(hidden),
        }
    }
}

impl Observer for Tally {
    fn published(&self, artifact: &AnyArtifact) {
        if !artifact.is_inner() {
            self.count(artifact.visibility(), |counts| add(&mut counts.by_type, artifact.type_name(), 1));
        }
    }

    fn finished(&self, run: &RunRecord) {
        let seconds = run.finished_at().duration_since(run.started_at()).unwrap_or_default().as_secs_f64();
        let (failed, within) = (u64::from(run.failure().is_some()), BUCKETS.map(|end| u64::from(seconds <= end)));
        let one = Runs { succeeded: 1 - failed, failed, seconds, within, usage: run.usage() };
        self.count(run.visibility(), |counts| add(&mut counts.by_agent, run.agent(), one));
    }
}
