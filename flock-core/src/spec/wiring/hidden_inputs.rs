//! Reports each agent that may never see what it consumes, with the origin of the restriction and the possible fixes.

use super::audiences::AudienceKind;
use super::cycles::upstream_first;
use super::feed::{audience, may_see, missing_label};
use super::flow::{ArtifactSource, VisibilityFlow};
use super::links::{EdgeKind, Links};
use super::names::Names;
use super::report::{ProblemReport, ProblemSite};
use super::scratch::{Arena, Stack};
use crate::data::types::TypeInfo;
use crate::spec::{Tenancy, VisibilitySpec};

/// How many steps a message shows at each end of a long path.
const STEPS_SHOWN: usize = 4;

/// `arena` has the size that [`flow::arena_len`](super::flow::arena_len) gives.
pub(super) const fn check(
    names: &Names<'_>,
    links: &mut Links<'_>,
    arena: &mut Arena<'_>,
    report: &mut ProblemReport<'_>,
) {
    let mut flow = VisibilityFlow::analyze(names, links, arena);
    let mut path = arena.stack(links.slot_count);
    if has_hidden_slot(&flow, links) {
        let mut order = upstream_first(links, EdgeKind::Possible, arena);
        links.reset(EdgeKind::Possible);
        while let Some(viewer) = order.pop() {
            each_index!(inlet in links.inlets(viewer) => {
                if let Some(source) = flow.hidden_source(links.endpoints[inlet].slot_id)
                    && !report.is_full()
                {
                    let input = HiddenInput { viewer, wanted: links.slot(inlet).info, source, names, links };
                    input.explain("consumes", &flow, &mut path, report);
                    flow.assume_visible(inlet, names, links);
                }
            });
        }
    } else {
        // A hidden subject has hidden answers too, so answers are checked only if no slot is hidden.
        check_answers(&flow, names, links, arena, &mut path, report);
    }
}

const fn has_hidden_slot(flow: &VisibilityFlow<'_>, links: &Links<'_>) -> bool {
    each_index!(slot_id in 0..links.slot_count => {
        if flow.hidden_source(slot_id).is_some() {
            return true;
        }
    });
    false
}

/// Reports each `when(..)` condition whose answers are all hidden from its agent. An answer inherits from all the
/// inputs of its decider, so it may be hidden from an agent that sees its subject.
const fn check_answers(
    flow: &VisibilityFlow<'_>,
    names: &Names<'_>,
    links: &Links<'_>,
    arena: &mut Arena<'_>,
    path: &mut Stack<'_>,
    report: &mut ProblemReport<'_>,
) {
    // A linked list for each question, of the outlets that answer it. `first` is indexed like `names.types`, and `next`
    // by outlet. Both hold an outlet plus one.
    let first = arena.row(names.types.len());
    let next = arena.row(links.endpoints.len());
    each!((position, agent) in links.agents => {
        if agent.threshold.is_some() {
            each_index!(outlet in links.outlets(position) => {
                let question = names.type_index(links.output(outlet).info);
                next[outlet] = std::mem::replace(&mut first[question], outlet + 1);
            });
        }
    });
    each!((viewer, agent) in links.agents => {
        each!(gate in agent.gates => {
            each!(when in gate.when => {
                let mut entry = first[names.type_index(when.question)];
                let mut hidden = None;
                while let Some(outlet) = entry.checked_sub(1) {
                    entry = next[outlet];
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
                if let Some(source) = hidden {
                    let input = HiddenInput { viewer, wanted: when.question, source, names, links };
                    input.explain("waits for an answer to", flow, path, report);
                }
            });
        });
    });
}

/// A type that an agent waits for but may never see.
struct HiddenInput<'a, 'links> {
    /// The agent's position.
    viewer: usize,
    wanted: &'static TypeInfo,
    /// One of the hidden sources of `wanted`.
    source: ArtifactSource,
    names: &'a Names<'a>,
    links: &'a Links<'links>,
}

impl HiddenInput<'_, '_> {
    /// Reports the problem. `verb` says how the agent uses the type, and `path` is an empty stack to work in.
    const fn explain(
        &self,
        verb: &str,
        flow: &VisibilityFlow<'_>,
        path: &mut Stack<'_>,
        report: &mut ProblemReport<'_>,
    ) {
        let viewer = self.links.agents[self.viewer].name;
        let problem = "agent `{0}` {1} `{2}`, but may never see one: ";
        report.add(ProblemSite::Agent(self.viewer), problem, &[viewer, verb, self.wanted.name]);

        let (origin, restricted) = self.trace_back(flow, path);
        let visibility = match origin {
            ArtifactSource::Outlet(outlet) => {
                let producer = self.links.agents[self.links.endpoints[outlet].agent].name;
                report.append("`{0}` publishes `{1}` as ", &[producer, restricted.name]);
                audience(&self.links.output(outlet).visibility)
            }
            ArtifactSource::Outside | ArtifactSource::Failure => {
                report.append("the input `{0}` is ", &[restricted.name]);
                match self.names.input_visibility(restricted) {
                    Some(declared) => audience(declared),
                    None => &VisibilitySpec::Public,
                }
            }
        };
        append_declaration(visibility, report);
        if !path.is_empty() {
            report.append(", and that visibility follows the data: ", &[]);
            self.append_path(path, report);
        }
        report.append("; either give `{0}` access (", &[viewer]);
        self.append_access(visibility, report);
        report.append("), or declare a release (", &[]);
        self.append_release(visibility, report);
        report.append(")", &[]);
    }

    /// Finds the source whose declared visibility excludes the viewer, and its type. Pushes the inlets on the way onto
    /// `path`.
    const fn trace_back(&self, flow: &VisibilityFlow<'_>, path: &mut Stack<'_>) -> (ArtifactSource, &'static TypeInfo) {
        let mut source = self.source;
        let mut info = self.wanted;
        let mut kind = AudienceKind::Full;
        loop {
            if let ArtifactSource::Outlet(outlet) = source {
                let declared = audience(&self.links.output(outlet).visibility);
                let applies = matches!(kind, AudienceKind::Full) || matches!(declared, VisibilitySpec::Tenant(_));
                if applies && !may_see(&self.links.agents[self.viewer], declared) {
                    return (source, info);
                }
                // Upstream of a release, only a tenant can still hide the artifact.
                if !matches!(declared, VisibilitySpec::Inherit) {
                    kind = AudienceKind::TenantOnly;
                }
            }
            let Some((inlet, earlier)) = flow.step_upstream(source, kind, self.viewer, self.links) else {
                return (source, info);
            };
            path.push(inlet);
            source = earlier;
            info = self.links.slot(inlet).info;
        }
    }

    /// Writes "A -> `a` -> B -> `b`", and empties `path`.
    const fn append_path(&self, path: &mut Stack<'_>, report: &mut ProblemReport<'_>) {
        let mut step = 0;
        while let Some(inlet) = path.pop() {
            if step < STEPS_SHOWN || path.len() + 1 < STEPS_SHOWN {
                let agent = self.links.agents[self.links.endpoints[inlet].agent].name;
                report.append("{0} -> `{1}` -> ", &[self.links.slot(inlet).info.name, agent]);
            } else if step == STEPS_SHOWN {
                report.append(".. -> ", &[]);
            }
            step += 1;
        }
        report.append("{0} -> `{1}`", &[self.wanted.name, self.links.agents[self.viewer].name]);
    }

    /// Writes how to give the viewer access.
    const fn append_access(&self, visibility: &VisibilitySpec, report: &mut ProblemReport<'_>) {
        let viewer = &self.links.agents[self.viewer];
        match *visibility {
            VisibilitySpec::Tenant(tenant) => report.append("with `tenant = \"{0}\"` or `per_tenant`", &[tenant]),
            VisibilitySpec::Labelled(labels) if let Some(label) = missing_label(viewer, labels) => {
                report.append("add \"{0}\" to its `labels(..)`", &[label]);
            }
            _ => report.append("add \"{0}\" to that `Private(..)`", &[viewer.name]),
        }
    }

    /// Writes where to declare a release that lifts the restriction.
    const fn append_release(&self, visibility: &VisibilitySpec, report: &mut ProblemReport<'_>) {
        let producer = match self.source {
            ArtifactSource::Outlet(outlet) => Some(&self.links.agents[self.links.endpoints[outlet].agent]),
            ArtifactSource::Outside | ArtifactSource::Failure => None,
        };
        match (producer, *visibility) {
            (Some(producer), VisibilitySpec::Tenant(tenant)) if matches!(producer.tenancy, Tenancy::Each) => {
                let fix = "with `visibility = Public` on an agent before it that has `tenant = \"{0}\"`, since a \
                           `per_tenant` agent never lifts its tenant";
                report.append(fix, &[tenant]);
            }
            (Some(producer), _) if producer.threshold.is_none() => {
                let fix = "add `visibility = Public` to the `publishes({0})` of `{1}`";
                report.append(fix, &[self.wanted.name, producer.name]);
            }
            _ => report.append("with `visibility = Public` on an agent before it that has access", &[]),
        }
    }
}

/// Writes `visibility` in the syntax of `#[agent]`.
const fn append_declaration(visibility: &VisibilitySpec, report: &mut ProblemReport<'_>) {
    let (kind, names): (_, &[_]) = match visibility {
        VisibilitySpec::Tenant(tenant) => ("Tenant", std::slice::from_ref(tenant)),
        VisibilitySpec::Labelled(labels) => ("Labelled", labels),
        VisibilitySpec::Private(viewers) => ("Private", viewers),
        _ => ("Public", &[]),
    };
    report.append("`{0}(", &[kind]);
    each!((position, name) in names => {
        // A long list would crowd out the fixes.
        if position == 2 * STEPS_SHOWN {
            report.append(", ..", &[]);
            break;
        }
        report.append(if position == 0 { "\"{0}\"" } else { ", \"{0}\"" }, &[name]);
    });
    report.append(")`", &[]);
}
