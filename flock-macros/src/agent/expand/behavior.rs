//! The user's code in an agent, handed to core's `Behavior`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Path, ReturnType};

use super::{Aliases, body, callees, local, shown_at, signature, teaching};
use crate::agent::Agent;
use crate::agent::parse::{Gate, Key, Pairing, Parameter, Predicate, Topic};

pub(super) fn behavior(agent: &Agent<'_>, aliases: &Aliases<'_>) -> TokenStream {
    let options = agent.options;
    let (mut calls, mut assertions) = (Vec::new(), Vec::new());
    if let Some(function) = &agent.function {
        let body = body::body(agent, function, aliases);
        calls.push(quote!(body(#body)));
        calls.extend(function.takes_ctx().then(|| quote!(takes_ctx())));
        for parameter in &function.parameters {
            if let Parameter::State { value, .. } = parameter {
                calls.push(quote!(state::<#value>()));
            }
        }
    }
    for (index, gate) in options.gates.iter().enumerate() {
        calls.extend(filters(index, gate, aliases));
        if let Some((semantic, (field, _))) = gate.semantic.as_ref().and_then(|it| Some((it, it.field.as_ref()?))) {
            let (ty, artifact) = (aliases.of(&gate.slots[semantic.slot].ty), local("artifact"));
            let (bind, borrowed) = borrow_key(field, &artifact);
            calls.push(quote!(field::<#ty>(#index, |#artifact| { #bind __flock::text_of(#borrowed) })));
        }
        assertions.extend(
            gate.watch.iter().map(|it| quote_spanned!(it.0.span()=> const _: () = __flock::check_pattern(#it);)),
        );
        if let Pairing::Join(keys, _) = &gate.pairing {
            let keys: Vec<_> = gate.slots.iter().map(|slot| aliases.of(&slot.ty)).zip(keys).collect();
            calls.extend(keys.iter().enumerate().map(|(slot, (ty, key))| key_call(index, slot, ty, key)));
            assertions.extend(keys[1..].iter().map(|other| same_key(keys[0], *other)));
        }
    }
    for (index, output) in options.outputs.iter().enumerate() {
        let ty = aliases.of(&output.ty);
        calls.extend(
            output.filters.iter().map(|Predicate { function, .. }| quote!(output_filter::<#ty>(#index, #function))),
        );
        calls.extend(teaching::checks(agent, index, aliases));
        if let Some(Topic::Computed(function)) = &output.clause.topic {
            let out = local("out");
            let text = quote_spanned!(result_span(function)=> ::std::string::ToString::to_string(&__flock::call(#out, #function)));
            calls.push(quote!(topic::<#ty>(#index, |#out| #text)));
        }
    }
    calls.extend(
        options.hand_off.as_ref().map(|it| hand_off(it.value.pick.as_ref(), aliases.of(&options.outputs[0].ty))),
    );
    match options.best_of.as_ref().map(|best_of| &best_of.value) {
        Some((candidates, Some(score))) => {
            let (output, out) = (signature::output(agent, aliases), local("out"));
            let score = quote_spanned!(result_span(score)=> __flock::Numeric::number(__flock::call(#out, #score)));
            calls.push(quote!(best_of::<#output>(#candidates, |#out| #score.to_f64())));
        }
        Some((candidates, None)) => calls.push(quote!(vote(#candidates))),
        None => {}
    }
    calls.extend(options.examples.iter().map(|examples| teaching::examples(agent, &examples.value, aliases)));
    calls.extend(options.fallback.iter().map(|_| quote!(fallback(__FLOCK_FALLBACK))));
    if let Some(engine) = options.engine.as_ref().map(|engine| &engine.value) {
        calls.push(quote_spanned!(engine.span()=> engine(#engine)));
    }
    calls.extend(options.context.iter().map(|it| &it.value).map(|it| quote_spanned!(it.span()=> context(#it))));
    calls.extend(callees::calls(options));
    calls.extend(options.skills.iter().map(|it| &it.value).map(|names| quote!(skills(&[#(#names),*]))));
    calls.extend(options.components.iter().map(|it| quote_spanned!(it.span()=> component(#it))));
    for server in options.servers.iter().map(|server| &server.value) {
        let (name, allowed) = (&server.name, &server.allowed);
        calls.push(quote!(server(#name, &[#(#allowed),*])));
        let (approved, terms) = (&server.approved, server.terms.expand());
        if !approved.is_empty() {
            calls.push(quote!(server_approval(#name, &[#(#approved),*], __flock::ApprovalRule::always() #terms)));
        }
    }
    if options.model.is_some() {
        let model = quote!(<Self as __flock::Declared>::SPEC.model.unwrap_or_default());
        calls.push(quote!(model_engine(__flock::model_engine(#model))));
    }
    if let Some(Some(_)) = options.escalate() {
        let model = quote!(<Self as __flock::Declared>::SPEC.escalation.and_then(|it| it.model).unwrap_or_default());
        calls.push(quote!(escalation_engine(__flock::model_engine(#model))));
    }
    quote! {
        #(#assertions)*
        <__flock::Behavior as ::core::default::Default>::default() #(.#calls)*
    }
}

fn hand_off(pick: Option<&Path>, output: &Ident) -> TokenStream {
    let Some(pick) = pick else { return quote!(hand_off_by_model()) };
    let span = pick.span();
    let (out, ctx) = (shown_at(&local("out"), span), shown_at(&local("ctx"), span));
    let name = quote_spanned!(span=> __flock::Picked::name(#pick(#out, __flock::CtxParameter::take(#ctx)).await));
    quote_spanned!(span=> hand_off::<#output>(|#out, #ctx| ::std::boxed::Box::pin(async move { #name })))
}

fn filters(index: usize, gate: &Gate, aliases: &Aliases<'_>) -> impl Iterator<Item = TokenStream> {
    gate.slots.iter().enumerate().flat_map(move |(position, slot)| {
        let ty = aliases.of(&slot.ty);
        let call = move |Predicate { function, source }: &Predicate| {
            quote!(filter::<#ty>(#index, #position, #source, #function))
        };
        slot.filters.iter().map(call)
    })
}

fn key_call(gate: usize, slot: usize, ty: &Ident, key: &Key) -> TokenStream {
    let artifact = local("artifact");
    let (bind, borrowed) = borrow_key(key, &artifact);
    // So that an error about the key's type points at the key.
    let key = shown_at(&local("key"), borrowed.span());
    quote! {
        key::<#ty>(#gate, #slot, |#artifact| {
            #bind
            // A `match` keeps the temporaries of the key alive.
            match #borrowed {
                #key => __flock::join_key(#key, __flock::equality_of(#key).reread()),
            }
        })
    }
}

/// A closure that is never called, and compiles only if the two keys are of one type.
fn same_key((first_type, first): (&Ident, &Key), (other_type, other): (&Ident, &Key)) -> TokenStream {
    let (one, another, key) = (local("one"), local("another"), local("key"));
    let ((bind_first, first), (bind_other, other)) = (borrow_key(first, &one), borrow_key(other, &another));
    quote! {
        let _ = |#one: &#first_type, #another: &#other_type| {
            #bind_first
            // A `match` keeps the temporaries of the first key alive.
            match #first {
                #key => { #bind_other __flock::same_key(#key, #other); }
            };
        };
    }
}

/// A statement, and then an expression that borrows the key of `artifact`. The body of a closure is written out, not
/// called, so that it may name a field that cannot be moved.
fn borrow_key(key: &Key, artifact: &Ident) -> (TokenStream, TokenStream) {
    match key {
        Key::Field(field) => {
            let artifact = shown_at(artifact, field.span());
            (TokenStream::new(), quote_spanned!(field.span()=> &#artifact.#field))
        }
        Key::Closure(closure) => match (&closure.output, &*closure.body, &closure.inputs[0]) {
            (ReturnType::Type(..), ..) | (_, Expr::Block(_), _) => {
                (TokenStream::new(), quote_spanned!(closure.body.span()=> &__flock::call(#artifact, #closure)))
            }
            (_, body, pattern) => {
                let span = artifact.span().located_at(body.span());
                (quote!(let #pattern = #artifact;), quote_spanned!(span=> &(#body)))
            }
        },
    }
}

/// Where a closure gives its result.
fn result_span(function: &Expr) -> proc_macro2::Span {
    if let Expr::Closure(closure) = function { closure.body.span() } else { function.span() }
}
