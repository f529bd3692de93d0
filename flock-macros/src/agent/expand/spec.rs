//! The `const` description of an agent.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Type;

use super::{Aliases, callees};
use crate::agent::Agent;
use crate::agent::parse::{FanOut, Gate, Output, Pairing, Take, Topic, Window};
use crate::options::values::optional;
use crate::tagged_fn::doc;
use crate::type_syntax::spelling;
use crate::visibility::Visibility;

pub(super) fn spec(agent: &Agent<'_>, aliases: &Aliases<'_>) -> TokenStream {
    let options = agent.options;
    let (name, doc) = (options.name_of(agent.ident), doc(agent.attrs));
    let gates = options.gates.iter().map(|it| gate(it, aliases));
    let outputs = options.outputs.iter().enumerate().map(|(index, it)| output(agent, index, it, aliases));
    let asks = options.asks.iter().map(|ask| {
        let (question, answer, by) = (info(&ask.question, aliases), info(&ask.answer, aliases), ask.by.iter());
        quote!(__flock::AskSpec { question: #question, answer: #answer, by: &[#(#by),*] })
    });
    let threshold = options.decides.iter().map(|decides| optional(Some(decides.value.threshold)));
    let escalation = options.escalate().map(optional).map(|model| quote!(__flock::EscalationSpec { model: #model }));
    let escalation = escalation.iter().map(|spec| optional(Some(spec)));
    let labels = &options.labels;
    let tenant = options.tenant.as_ref().map(|tenant| quote!(One(#tenant)));
    let tenancy = tenant.or(options.per_tenant.as_ref().map(|_| quote!(Each))).into_iter();
    let model = options.model.iter().map(|model| optional(Some(&model.value)));
    let temperature = options.temperature.iter().map(|it| optional(Some(it.value)));
    let max_tokens = options.max_tokens.iter().map(|it| optional(Some(it.value.0 as u32)));
    let schedule = options.schedule.iter().map(|it| optional(Some(&it.value)));
    let retries = options.retries.iter();
    let timeout = options.timeout.iter().map(|timeout| optional(Some(timeout)));
    let fallback = options.fallback.iter().map(|_| optional(Some(quote!(__FLOCK_FALLBACK.spec()))));
    let max_concurrency = options.max_concurrency.iter().map(|limit| optional(Some(limit)));
    let prevent_self_trigger = options.prevent_self_trigger.iter();
    let callees = callees::spec_field(options).into_iter();
    let has_workflow_body = options.workflow.is_some();
    let delegates = options.delegates.is_some();
    quote! {
        __flock::AgentSpec {
            name: #name,
            doc: #doc,
            gates: &[#(#gates),*],
            outputs: &[#(#outputs),*],
            asks: &[#(#asks),*],
            labels: &[#(#labels),*],
            has_workflow_body: #has_workflow_body,
            delegates: #delegates,
            #(callees: #callees,)*
            #(threshold: #threshold,)*
            #(escalation: #escalation,)*
            #(tenancy: __flock::Tenancy::#tenancy,)*
            #(model: #model,)*
            #(temperature: #temperature,)*
            #(max_tokens: #max_tokens,)*
            #(schedule: #schedule,)*
            #(retries: #retries,)*
            #(timeout: #timeout,)*
            #(fallback: #fallback,)*
            #(max_concurrency: #max_concurrency,)*
            #(prevent_self_trigger: #prevent_self_trigger,)*
            ..__flock::AgentSpec::DEFAULT
        }
    }
}

fn info(ty: &Type, aliases: &Aliases<'_>) -> TokenStream {
    let alias = aliases.of(ty);
    quote!(<#alias as __flock::FlockType>::INFO)
}

fn gate(gate: &Gate, aliases: &Aliases<'_>) -> TokenStream {
    let slots = gate.slots.iter().map(|slot| {
        let (info, filtered) = (info(&slot.ty, aliases), !slot.filters.is_empty());
        let take = match slot.take {
            Take::Count(count) => quote!(Count(#count)),
            Take::All { partial } => quote!(All { partial: #partial }),
            Take::Maybe => quote!(Maybe),
            Take::First => quote!(First),
        };
        quote!(__flock::SlotSpec { info: #info, take: __flock::Take::#take, filtered: #filtered })
    });
    let pairing = match gate.pairing {
        Pairing::Cascade => quote!(Cascade),
        Pairing::Global => quote!(Global),
        Pairing::Join(_, Window::Unbounded) => quote!(Join(__flock::Window::Unbounded)),
        Pairing::Join(_, Window::Time(period)) => quote!(Join(__flock::Window::Time(#period))),
        Pairing::Join(_, Window::Count(count)) => {
            let count = count.0 as u64;
            quote!(Join(__flock::Window::Count(#count)))
        }
    };
    let batch = optional(gate.batch.as_ref().map(|batch| {
        let (size, timeout) = (optional(batch.size), optional(batch.timeout));
        quote!(__flock::BatchSpec { size: #size, timeout: #timeout })
    }));
    let when = gate.when.iter().map(|condition| {
        let (alternatives, is_range, source) = (&condition.alternatives, condition.is_range(), condition.source());
        let first = &alternatives[0];
        quote! {
            __flock::WhenSpec {
                question: __flock::awaited(#first).answered_by(),
                alternatives: || __flock::tests(&[#(__flock::awaited(#alternatives).condition()),*]),
                is_range: #is_range,
                source: #source,
            }
        }
    });
    let semantic = optional(gate.semantic.as_ref().map(|semantic| {
        let (slot, queries, threshold) = (semantic.slot, &semantic.queries, semantic.threshold as f32);
        let field = semantic.field.as_ref().map_or("", |(_, source)| source);
        quote!(&__flock::SemanticSpec { slot: #slot, queries: &[#(#queries),*], threshold: #threshold, field: #field })
    }));
    let deadline = optional(gate.deadline);
    let Gate { from, tags, watch, .. } = gate;
    quote! {
        __flock::GateSpec {
            slots: &[#(#slots),*],
            from: &[#(#from),*],
            tags: &[#(#tags),*],
            watch: &[#(#watch),*],
            when: &[#(#when),*],
            semantic: #semantic,
            pairing: __flock::Pairing::#pairing,
            batch: #batch,
            deadline: #deadline,
        }
    }
}

fn output(agent: &Agent<'_>, index: usize, output: &Output, aliases: &Aliases<'_>) -> TokenStream {
    let (info, filtered, clause) = (info(&output.ty, aliases), !output.filters.is_empty(), &output.clause);
    let always_one = agent.function.as_ref().is_none_or(|function| {
        let members = function.members(agent.options.outputs.len());
        members.is_some_and(|members| spelling(members[index]) == spelling(&output.ty))
    });
    let amount = match clause.fan_out {
        Some(FanOut::Each(_)) => quote!(Each),
        Some(FanOut::Between { min, max }) => {
            let max = max.map_or(quote!(::core::primitive::usize::MAX), |max| quote!(#max));
            quote!(FanOut { min: #min, max: #max })
        }
        None if always_one => quote!(One),
        None => quote!(Optional),
    };
    let default = agent.options.visibility.as_ref().map_or(&Visibility::Inherit, |default| &default.value);
    let (visibility, tags) = (clause.visibility.as_ref().unwrap_or(default), &clause.tags);
    let topic = match &clause.topic {
        None => quote!(Fixed(::core::option::Option::None)),
        Some(Topic::Fixed(topic)) => quote!(Fixed(::core::option::Option::Some(#topic))),
        Some(Topic::Computed(_)) => quote!(Computed),
    };
    let targets = agent.options.hand_off.iter().filter(|_| index == 0).flat_map(|hand_off| &hand_off.value.targets);
    quote! {
        __flock::OutputSpec {
            info: #info,
            amount: __flock::Amount::#amount,
            filtered: #filtered,
            visibility: #visibility,
            tags: &[#(#tags),*],
            topic: __flock::Topic::#topic,
            hand_off: &[#(#targets),*],
        }
    }
}
