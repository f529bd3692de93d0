//! Sorts the outputs of a call as an `all(..)` would have.
//!
//! Only the types that lead to a gate get branches, and outputs mostly lead to none. So this first works out from the
//! parent links which branches they would have had.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::base::const_text::hash_name;
use crate::board::Plan;
use crate::data::artifact::Header;
use crate::data::lineage::{Branch, Branches};
use crate::{AnyArtifact, ArtifactId};

/// Where an artifact stands among those of its call.
#[derive(Default)]
struct Place {
    branches: Branches,
    /// A hash of the whole way to it. Branches forget the old rounds of a loop, and this then still decides.
    way: u64,
}

impl Plan {
    /// Sorts by type, and each type by branch. `descendants` has all the artifacts of the call, each after its parents.
    pub(crate) fn sort_outputs<'a>(
        &self,
        outputs: &mut [AnyArtifact],
        descendants: impl IntoIterator<Item = &'a Header>,
    ) {
        let is_same_type = |a: &AnyArtifact, b: &AnyArtifact| a.type_name() == b.type_name();
        outputs.sort_by_key(|output| output.header().info.name);
        if outputs.chunk_by(is_same_type).all(|of_type| of_type.len() == 1) {
            return;
        }
        let places = places_of(descendants);
        let nowhere = Place::default();
        for of_type in outputs.chunk_by_mut(is_same_type) {
            let place_of = |output: &AnyArtifact| places.get(output.id()).unwrap_or(&nowhere);
            let mut placed: Vec<_> = of_type.iter().map(|output| (place_of(output), output.clone())).collect();
            placed.sort_by_key(|(place, _)| place.way);
            self.sort_by_branch(&mut placed, |(place, _)| &place.branches);
            for (slot, (_, output)) in of_type.iter_mut().zip(placed) {
                *slot = output;
            }
        }
    }
}

fn places_of<'a>(descendants: impl IntoIterator<Item = &'a Header>) -> HashMap<&'a ArtifactId, Place> {
    let mut places = HashMap::<_, Place>::default();
    // The outputs of a run share their parents, and both may be thousands.
    let mut way_to_run = HashMap::default();
    for Header { info, id, lineage, origin, .. } in descendants {
        let Some(origin) = origin else {
            let way = places.len() as u64;
            places.insert(id, Place { branches: lineage.branches.clone(), way });
            continue;
        };
        let own = lineage.branches.own(id.fingerprint());
        let producer = own.map_or_else(|| hash_name(&origin.agent), |own| own.producer);
        let order = own.map_or(0, |own| own.order);
        let only_parent = if let [parent] = &origin.inputs[..] { places.get(parent) } else { None };
        // What has come through a gate of several inputs has all the branches up to that gate.
        let mut branches = only_parent.map_or(&lineage.branches, |parent| &parent.branches).clone();
        if only_parent.is_some() || own.is_none() {
            branches.push(Branch::new(info.name_hash, id.fingerprint(), producer, order));
        }
        let parents = origin.inputs.iter().filter_map(|parent| places.get(parent));
        let way_so_far = || parents.map(|parent| parent.way).fold(0, u64::wrapping_add);
        let way_so_far = *way_to_run.entry(Arc::as_ptr(origin)).or_insert_with(way_so_far);
        let way = FixedState::default().hash_one((way_so_far, info.name_hash, producer, order));
        places.insert(id, Place { branches, way });
    }
    places
}
