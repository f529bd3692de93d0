//! Reports each consumer that visibility shuts out, with where the restriction began and the ways out.

use super::audiences::Half;
use super::cycles::upstream_first;
use super::feed::{audience, may_see, missing_label};
use super::flow::{Flow, Source};
use super::links::{Edges, Links};
use super::names::Names;
use super::report::{Report, Site};
use super::scratch::{Arena, Stack};
use crate::data::types::TypeInfo;
use crate::spec::{Tenancy, VisibilitySpec};

/// Of a long path, so many steps are shown at each end.
const STEPS_SHOWN: usize = 4;

/// `arena` has the size that [`flow::cells`](super::flow::cells) gives.
pub(super) const fn check(names: &Names<'_>, links: &mut Links<'_>, arena: &mut Arena<'_>, report: &mut Report<'_>) {
    let mut flow = Flow::follow(names, links, arena);
    let mut path = arena.stack(links.slot_count);
    if has_hidden_slot(&flow, links) {
        let mut order = upstream_first(links, Edges::Possible, arena);
        links.reset(Edges::Possible);
        while let Some(viewer) = order.pop() {
            each_index!(inlet in links.inlets(viewer) => {
                if let Some(source) = flow.hidden_source(links.ends[inlet].slot_id) && !report.is_closed() {
                    let shut_out = ShutOut { viewer, wanted: links.slot(inlet).info, source, names, links };
                    shut_out.explain("consumes", &flow, &mut path, report);
                    flow.forgive(inlet, names, links);
                }
            });
        }
    } else {
        // What hides a subject hides its answers too, so this comes only now.
        check_answers(&flow, names, links, arena, &mut path, report);
    }
}

const fn has_hidden_slot(flow: &Flow<'_>, links: &Links<'_>) -> bool {
    each_index!(slot_id in 0..links.slot_count => {
        if flow.hidden_source(slot_id).is_some() {
            return true;
        }
    });
    false
}

/// An answer inherits from all the inputs of its decider, so it may be hidden from an agent that sees its subject.
const fn check_answers(
    flow: &Flow<'_>,
    names: &Names<'_>,
    links: &Links<'_>,
    arena: &mut Arena<'_>,
    path: &mut Stack<'_>,
    report: &mut Report<'_>,
) {
    // By question, a linked list of the outlets that answer it. Each entry is an outlet plus one.
    let (first, next) = (arena.row(names.types.len()), arena.row(links.ends.len()));
    each!((position, agent) in links.agents => {
        if agent.threshold.is_some() {
            each_index!(outlet in links.outlets(position) => {
                let question = names.type_entry(links.output(outlet).info);
                next[outlet] = std::mem::replace(&mut first[question], outlet + 1);
            });
        }
    });
    each!((viewer, agent) in links.agents => {
        each!(gate in agent.gates => {
            each!(when in gate.when => {
                let (mut entry, mut hidden) = (first[names.type_entry(when.question)], None);
                while let Some(outlet) = entry.checked_sub(1) {
                    entry = next[outlet];
                    match flow.shows(outlet, viewer, links) {
                        Some(true) => (entry, hidden) = (0, None),
                        Some(false) => hidden = Some(Source::Outlet(outlet)),
                        None => {}
                    }
                }
                if let Some(source) = hidden {
                    let shut_out = ShutOut { viewer, wanted: when.question, source, names, links };
                    shut_out.explain("waits for an answer to", flow, path, report);
                }
            });
        });
    });
}

/// An agent that may never see what it wants, and one source of that.
struct ShutOut<'a, 'links> {
    viewer: usize,
    wanted: &'static TypeInfo,
    source: Source,
    names: &'a Names<'a>,
    links: &'a Links<'links>,
}

impl ShutOut<'_, '_> {
    const fn explain(&self, verb: &str, flow: &Flow<'_>, path: &mut Stack<'_>, report: &mut Report<'_>) {
        let viewer = self.links.agents[self.viewer].name;
        let problem = "agent `{0}` {1} `{2}`, but may never see one: ";
        report.add(Site::Agent(self.viewer), problem, &[viewer, verb, self.wanted.name]);

        let (origin, restricted) = self.trace_back(flow, path);
        let visibility = match origin {
            Source::Outlet(outlet) => {
                let producer = self.links.agents[self.links.ends[outlet].agent].name;
                report.append("`{0}` publishes `{1}` as ", &[producer, restricted.name]);
                audience(&self.links.output(outlet).visibility)
            }
            Source::Outside | Source::Failure => {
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

    /// Finds the source whose declaration shuts the viewer out, and its type. The inlets on the way go into `path`.
    const fn trace_back(&self, flow: &Flow<'_>, path: &mut Stack<'_>) -> (Source, &'static TypeInfo) {
        let (mut source, mut info, mut half) = (self.source, self.wanted, Half::Whole);
        loop {
            if let Source::Outlet(outlet) = source {
                let declared = audience(&self.links.output(outlet).visibility);
                let counts = matches!(half, Half::Whole) || matches!(declared, VisibilitySpec::Tenant(_));
                if counts && !may_see(&self.links.agents[self.viewer], declared) {
                    return (source, info);
                }
                if !matches!(declared, VisibilitySpec::Inherit) {
                    half = Half::Tenant;
                }
            }
            let Some((inlet, earlier)) = flow.cause(source, half, self.viewer, self.links) else {
                return (source, info);
            };
            path.push(inlet);
            (source, info) = (earlier, self.links.slot(inlet).info);
        }
    }

    /// Writes "A -> `a` -> B -> `b`", and empties `path`.
    const fn append_path(&self, path: &mut Stack<'_>, report: &mut Report<'_>) {
        let mut step = 0;
        while let Some(inlet) = path.pop() {
            if step < STEPS_SHOWN || path.len() + 1 < STEPS_SHOWN {
                let agent = self.links.agents[self.links.ends[inlet].agent].name;
                report.append("{0} -> `{1}` -> ", &[self.links.slot(inlet).info.name, agent]);
            } else if step == STEPS_SHOWN {
                report.append(".. -> ", &[]);
            }
            step += 1;
        }
        report.append("{0} -> `{1}`", &[self.wanted.name, self.links.agents[self.viewer].name]);
    }

    const fn append_access(&self, visibility: &VisibilitySpec, report: &mut Report<'_>) {
        let viewer = &self.links.agents[self.viewer];
        match *visibility {
            VisibilitySpec::Tenant(tenant) => report.append("with `tenant = \"{0}\"` or `per_tenant`", &[tenant]),
            VisibilitySpec::Labelled(labels) if let Some(label) = missing_label(viewer, labels) => {
                report.append("add \"{0}\" to its `labels(..)`", &[label]);
            }
            _ => report.append("add \"{0}\" to that `Private(..)`", &[viewer.name]),
        }
    }

    const fn append_release(&self, visibility: &VisibilitySpec, report: &mut Report<'_>) {
        let producer = match self.source {
            Source::Outlet(outlet) => Some(&self.links.agents[self.links.ends[outlet].agent]),
            Source::Outside | Source::Failure => None,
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

/// Writes it as `#[agent]` takes it.
const fn append_declaration(visibility: &VisibilitySpec, report: &mut Report<'_>) {
    let (kind, names): (_, &[_]) = match visibility {
        VisibilitySpec::Tenant(tenant) => ("Tenant", std::slice::from_ref(tenant)),
        VisibilitySpec::Labelled(labels) => ("Labelled", labels),
        VisibilitySpec::Private(viewers) => ("Private", viewers),
        _ => ("Public", &[]),
    };
    report.append("`{0}(", &[kind]);
    each!((position, name) in names => {
        // A long list would crowd out the ways out.
        if position == 2 * STEPS_SHOWN {
            report.append(", ..", &[]);
            break;
        }
        report.append(if position == 0 { "\"{0}\"" } else { ", \"{0}\"" }, &[name]);
    });
    report.append(")`", &[]);
}
