//! Words why an agent may never see an input, with the origin of the restriction and the possible fixes.

use super::audiences::AudienceKind;
use super::copies::Copies;
use super::feed::audience;
use super::flow::{ArtifactSource, Passage, VisibilityFlow};
use super::links::Links;
use super::report::{ProblemReport, ProblemSite};
use super::scratch::Stack;
use crate::spec::{Tenancy, VisibilitySpec};

/// How many steps a message shows at each end of a long path.
const STEPS_SHOWN: usize = 4;

/// What an agent needs a type for.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Slot,
    /// A `when(..)`.
    Answer,
    /// It is an output of the inner workflow of this name.
    Return(&'static str),
}

/// A type that an agent waits for but may never see.
pub(super) struct HiddenInput<'a, 'links> {
    /// Its taker is the *viewer*.
    pub(super) wanted: Passage,
    pub(super) need: Need,
    /// One of the hidden sources of `wanted`.
    pub(super) source: ArtifactSource,
    pub(super) links: &'a Links<'links>,
}

/// The declaration with which a restriction began.
struct Origin {
    source: ArtifactSource,
    restricted: Passage,
    visibility: &'static VisibilitySpec,
}

impl HiddenInput<'_, '_> {
    /// Reports the problem. `path` is an empty stack to work in.
    pub(super) const fn explain(
        &self,
        flow: &mut VisibilityFlow<'_>,
        path: &mut Stack<'_>,
        report: &mut ProblemReport<'_>,
    ) {
        let (copies, viewer, wanted) = (flow.copies, self.wanted.taker, self.wanted.info.name);
        report.add(ProblemSite::Agent(copies.outermost(viewer)), "agent ", &[]);
        append_agent(viewer, copies, report);
        match self.need {
            Need::Slot => report.append(" consumes `{0}`", &[wanted]),
            Need::Answer => report.append(" waits for an answer to `{0}`", &[wanted]),
            Need::Return(workflow) => report.append(" gets `{0}` back from `{1}`", &[wanted, workflow]),
        }
        report.append(", but may never see one: ", &[]);

        let origin = self.trace_back(flow, path);
        let Passage { info, copy, .. } = origin.restricted;
        match (origin.source, copies.list[copy].workflow) {
            (ArtifactSource::Outlet(outlet), _) => {
                append_agent(self.links.endpoints[outlet].agent, copies, report);
                report.append(" publishes `{0}` as ", &[info.name]);
            }
            (_, Some(inner)) if copy > 0 => report.append("the input `{0}` of `{1}` is ", &[info.name, inner.name]),
            _ => report.append("the input `{0}` is ", &[info.name]),
        }
        append_declaration(origin.visibility, report);
        if !path.is_empty() {
            report.append(", and that visibility follows the data: ", &[]);
            self.append_path(flow, path, report);
        }
        if matches!(origin.visibility, VisibilitySpec::Private(_)) && !copies.is_within(viewer, copy) {
            report.append("; that can name only agents of its own workflow, so declare a release (", &[]);
        } else {
            report.append("; either give ", &[]);
            append_agent(viewer, copies, report);
            report.append(" access (", &[]);
            self.append_delegation(&origin, flow, report);
            self.append_access(&origin, flow, report);
            report.append("), or declare a release (", &[]);
        }
        self.append_release(&origin, copies, report);
        report.append(")", &[]);
    }

    /// Finds the source whose declared visibility excludes the viewer. Pushes the slots on the way onto `path`.
    const fn trace_back(&self, flow: &mut VisibilityFlow<'_>, path: &mut Stack<'_>) -> Origin {
        let viewer = self.wanted.taker;
        let mut source = self.source;
        let mut restricted = self.wanted;
        let mut kind = AudienceKind::Full;
        loop {
            let visibility = audience(match source {
                ArtifactSource::Outlet(outlet) => &self.links.output(outlet).visibility,
                _ => flow.input_visibility(restricted.copy, restricted.info),
            });
            let origin = Origin { source, restricted, visibility };
            if !matches!(source, ArtifactSource::Failure) && !flow.admits(visibility, restricted.copy, kind, viewer) {
                return origin;
            }
            // Upstream of a release, only a tenant can still hide the artifact.
            if matches!(source, ArtifactSource::Outlet(_)) && !matches!(visibility, VisibilitySpec::Inherit) {
                kind = AudienceKind::TenantOnly;
            }
            let Some((slot_id, earlier)) = flow.step_upstream(source, restricted, kind, viewer, self.links) else {
                return origin;
            };
            path.push(slot_id);
            source = earlier;
            restricted = flow.passage(slot_id, self.links);
        }
    }

    /// Writes "A -> `a` -> B -> `b`", and empties `path`.
    const fn append_path(&self, flow: &VisibilityFlow<'_>, path: &mut Stack<'_>, report: &mut ProblemReport<'_>) {
        let mut step = 0;
        while let Some(slot_id) = path.pop() {
            if step < STEPS_SHOWN || path.len() + 1 < STEPS_SHOWN {
                append_passage(flow.passage(slot_id, self.links), flow.copies, report);
                report.append(" -> ", &[]);
            } else if step == STEPS_SHOWN {
                report.append(".. -> ", &[]);
            }
            step += 1;
        }
        append_passage(self.wanted, flow.copies, report);
    }

    /// Writes which agents would have to delegate, if the viewer works for one that has access.
    const fn append_delegation(&self, origin: &Origin, flow: &mut VisibilityFlow<'_>, report: &mut ProblemReport<'_>) {
        let copies = flow.copies;
        let mut holder = self.wanted.taker;
        while !flow.admits(origin.visibility, origin.restricted.copy, AudienceKind::Full, holder) {
            let keeps_own_tenant = matches!(origin.visibility, VisibilitySpec::Tenant(_))
                && !matches!(copies.agents[holder].tenancy, Tenancy::None);
            match copies.caller(holder) {
                Some(caller) if !keeps_own_tenant => holder = caller,
                _ => return,
            }
        }
        let mut agent = self.wanted.taker;
        let mut is_first = true;
        while let Some(caller) = copies.caller(agent)
            && agent != holder
        {
            if !copies.agents[caller].delegates {
                report.append(if is_first { "add `delegates` to " } else { " and " }, &[]);
                append_agent(caller, copies, report);
                is_first = false;
            }
            agent = caller;
        }
        if !is_first {
            report.append(", or give it its own: ", &[]);
        }
    }

    /// Writes how to give the viewer access of its own.
    const fn append_access(&self, origin: &Origin, flow: &mut VisibilityFlow<'_>, report: &mut ProblemReport<'_>) {
        let (viewer, copy) = (self.wanted.taker, origin.restricted.copy);
        match *origin.visibility {
            VisibilitySpec::Tenant(tenant) => report.append("with `tenant = \"{0}\"` or `per_tenant`", &[tenant]),
            VisibilitySpec::Labelled(labels) => each_index!(nth in 0..labels.len() => {
                let label = VisibilitySpec::Labelled(std::slice::from_ref(&labels[nth]));
                if !flow.admits(&label, copy, AudienceKind::Full, viewer) {
                    return report.append("add \"{0}\" to its `labels(..)`", &[labels[nth]]);
                }
            }),
            _ => {
                report.append("add \"", &[]);
                flow.copies.append_name(viewer, copy, report);
                report.append("\" to that `Private(..)`", &[]);
            }
        }
    }

    /// Writes where to declare a release that lifts the restriction.
    const fn append_release(&self, origin: &Origin, copies: &Copies<'_>, report: &mut ProblemReport<'_>) {
        let producer = match self.source {
            ArtifactSource::Outlet(outlet) => Some(self.links.endpoints[outlet].agent),
            ArtifactSource::Outside | ArtifactSource::Failure | ArtifactSource::Caller(_) => None,
        };
        match (producer, *origin.visibility) {
            (Some(producer), VisibilitySpec::Tenant(tenant))
                if matches!(copies.agents[producer].tenancy, Tenancy::Each) =>
            {
                let fix = "with `visibility = Public` on an agent before it that has `tenant = \"{0}\"`, since a \
                           `per_tenant` agent never lifts its tenant";
                report.append(fix, &[tenant]);
            }
            (Some(producer), _) if copies.agents[producer].threshold.is_none() => {
                report.append("add `visibility = Public` to the `publishes({0})` of ", &[self.wanted.info.name]);
                append_agent(producer, copies, report);
            }
            _ if let ArtifactSource::Caller(inlet) = self.source => {
                let mut caller = self.links.endpoints[inlet].agent;
                while let Some(outer) = copies.caller(caller)
                    && copies.copy_of[caller] != origin.restricted.copy
                {
                    caller = outer;
                }
                report.append("with `visibility = Public` on an agent before ", &[]);
                append_agent(caller, copies, report);
                report.append(" that has access", &[]);
            }
            _ => report.append("with `visibility = Public` on an agent before it that has access", &[]),
        }
    }
}

/// Writes the name that the agent has in the flock, in backticks.
const fn append_agent(agent: usize, copies: &Copies<'_>, report: &mut ProblemReport<'_>) {
    report.append("`", &[]);
    copies.append_name(agent, 0, report);
    report.append("`", &[]);
}

const fn append_passage(passage: Passage, copies: &Copies<'_>, report: &mut ProblemReport<'_>) {
    report.append("{0} -> ", &[passage.info.name]);
    append_agent(passage.taker, copies, report);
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
