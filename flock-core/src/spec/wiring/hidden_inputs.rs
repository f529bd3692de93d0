//! Finds each agent that may never see what it consumes, or what an inner workflow gives back to it.

use super::copies::Copies;
use super::cycles::upstream_first;
use super::flow::{ArtifactSource, Passage, VisibilityFlow};
use super::hidden_message::{HiddenInput, Need};
use super::links::{EdgeKind, Links};
use super::names::Names;
use super::report::ProblemReport;
use super::scratch::{Arena, Stack};
use super::yields::is_always_made;
use crate::data::types::TypeInfo;
use crate::spec::WorkflowSpec;

/// `links` has the agents of `copies`, and `arena` has the size that [`flow::arena_len`](super::flow::arena_len) gives.
pub(super) const fn check(
    names: &Names<'_>,
    copies: &Copies<'_>,
    links: &mut Links<'_>,
    arena: &mut Arena<'_>,
    report: &mut ProblemReport<'_>,
) {
    let mut flow = VisibilityFlow::analyze(names, copies, links, arena);
    let mut path = arena.stack(links.slot_count + copies.return_count);
    if has_hidden_slot(&flow, links.slot_count + copies.return_count) {
        let mut order = upstream_first(links, EdgeKind::Possible, arena);
        links.reset(EdgeKind::Possible);
        while let Some(viewer) = order.pop() {
            check_slots(viewer, &mut flow, links, &mut path, report);
            let callees = if flow.is_nested() { links.agents[viewer].callees } else { &[] };
            each!((nth, workflow) in callees => {
                check_returns(viewer, copies.first_callee[viewer] + nth, workflow, &mut flow, links, &mut path, report);
            });
        }
    }
    // A hidden subject has hidden answers too, so answers are checked only if no slot is hidden.
    if report.is_empty() {
        check_answers(&mut flow, links, arena, &mut path, report);
    }
}

const fn has_hidden_slot(flow: &VisibilityFlow<'_>, slot_count: usize) -> bool {
    each_index!(slot_id in 0..slot_count => {
        if flow.hidden_source(slot_id).is_some() {
            return true;
        }
    });
    false
}

const fn check_slots(
    viewer: usize,
    flow: &mut VisibilityFlow<'_>,
    links: &mut Links<'_>,
    path: &mut Stack<'_>,
    report: &mut ProblemReport<'_>,
) {
    each_index!(inlet in links.inlets(viewer) => {
        let slot_id = links.endpoints[inlet].slot_id;
        if let Some(source) = flow.hidden_source(slot_id)
            && !report.is_full()
            && !flow.may_go_unused(links.endpoints[inlet].copy)
        {
            let wanted = flow.passage(slot_id, links);
            HiddenInput { wanted, need: Need::Slot, source, links }.explain(flow, path, report);
            flow.assume_visible(inlet, links);
        }
    });
}

/// A call fails if any output that it makes is hidden. An output that need not be made is a problem only if a body
/// publishes it, or if a fn or a model can see none of the others either.
const fn check_returns(
    caller: usize,
    copy: usize,
    workflow: &WorkflowSpec,
    flow: &mut VisibilityFlow<'_>,
    links: &mut Links<'_>,
    path: &mut Stack<'_>,
    report: &mut ProblemReport<'_>,
) {
    let agent = &links.agents[caller];
    let mut is_any_visible = false;
    each!(info in workflow.outputs => {
        is_any_visible |= matches!(flow.return_of_type(copy, info), Some(slot_id) if flow.is_filled(slot_id));
    });
    if flow.may_go_unused(flow.copies.copy_of[caller]) {
        return;
    }
    each!(info in workflow.outputs => {
        let mut is_needed = !agent.has_workflow_body && !is_any_visible;
        each!(output in agent.outputs => {
            is_needed |= agent.has_workflow_body && output.info.name_hash == info.name_hash;
        });
        if let Some(slot_id) = flow.return_of_type(copy, info)
            && let Some(source) = flow.hidden_source(slot_id)
            && (is_needed || is_always_made(info, workflow))
            && !report.is_full()
        {
            let wanted = flow.passage(slot_id, links);
            HiddenInput { wanted, need: Need::Return(workflow.name), source, links }.explain(flow, path, report);
            flow.assume_returned(copy, slot_id, links);
            is_any_visible = true;
        }
    });
}

/// Reports each `when(..)` condition whose answers are all hidden from its agent. An answer inherits from all the
/// inputs of its decider, so it may be hidden from an agent that sees its subject.
const fn check_answers(
    flow: &mut VisibilityFlow<'_>,
    links: &Links<'_>,
    arena: &mut Arena<'_>,
    path: &mut Stack<'_>,
    report: &mut ProblemReport<'_>,
) {
    // A hash table of the outlets that answer a question, with a linked list for each bucket. `next` is indexed by
    // outlet. Both hold an outlet plus one.
    let first = arena.row(links.endpoints.len());
    let next = arena.row(links.endpoints.len());
    each!((position, agent) in links.agents => {
        if agent.threshold.is_some() {
            each_index!(outlet in links.outlets(position) => {
                let bucket = bucket(links.output(outlet).info, links.endpoints[outlet].copy, first.len());
                next[outlet] = std::mem::replace(&mut first[bucket], outlet + 1);
            });
        }
    });
    each!((viewer, agent) in links.agents => {
        let copy = flow.copies.copy_of[viewer];
        each!(gate in agent.gates => {
            each!(when in gate.when => {
                let mut entry = first[bucket(when.question, copy, first.len())];
                let mut hidden = None;
                while let Some(outlet) = entry.checked_sub(1) {
                    entry = next[outlet];
                    let is_answer = links.output(outlet).info.name_hash == when.question.name_hash;
                    if !is_answer || links.endpoints[outlet].copy != copy {
                        continue;
                    }
                    match flow.is_visible_to(outlet, viewer, links) {
                        // One visible answer is enough.
                        Some(true) => {
                            hidden = None;
                            break;
                        }
                        Some(false) => hidden = Some(ArtifactSource::Outlet(outlet)),
                        None => {}
                    }
                }
                if let Some(source) = hidden
                    && !flow.may_go_unused(copy)
                {
                    let wanted = Passage { info: when.question, copy, taker: viewer };
                    HiddenInput { wanted, need: Need::Answer, source, links }.explain(flow, path, report);
                }
            });
        });
    });
}

const fn bucket(question: &TypeInfo, copy: usize, bucket_count: usize) -> usize {
    (question.name_hash as usize ^ copy) % bucket_count
}
