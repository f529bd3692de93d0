//! The attribute macros of Flock. Use them through `flock::prelude` or `flock_core`.
//!
//! They are thin: each parses its `options`, checks what one item can show, and expands to a `const` description and
//! calls into `flock-core`, which has the logic and the checks of a whole workflow.

mod agent;
mod crate_path;
mod decision;
mod flock_type;
mod options;
mod tagged_fn;
mod tool;
mod type_syntax;
mod visibility;
mod workflow;

use proc_macro::TokenStream;

/// Makes a struct or an enum a type that can stand on the blackboard.
///
/// It derives `Debug`, `Clone`, `Serialize`, `Deserialize` and `JsonSchema`, so it goes above any `#[derive(..)]`.
/// Doc comments become descriptions in the schema, and `#[serde(..)]` works as usual.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "shop.Order"` | The stored name. The default is the bare identifier |
/// | `version = 2`, `migrate = path` | The stored version, 1 by default, and a `fn(Old) -> Self` from the type that older ones have |
/// | `no_derive(Debug, ..)` | Leaves these traits for you to implement |
/// | `crate = path` | Where Flock is, if the manifest does not say |
///
/// | In `#[flock(..)]` on a field | Meaning |
/// |---|---|
/// | `range(min = 0.0, max = 1.0)` | Bounds a number, or each number of a list |
/// | `length(min = 1, max = 80)` | Bounds the characters of a string, or the items of a list, set or map |
/// | `pattern = "^[A-Z]"` | A regular expression for a string, or for each string of a list |
/// | `validate = path` | Calls a `fn(&Field) -> Result<(), impl Display>` |
/// | `opaque` | The field's type has no `JsonSchema`, and its schema allows any value |
#[proc_macro_attribute]
pub fn flock_type(args: TokenStream, item: TokenStream) -> TokenStream {
    flock_type::expand(args.into(), item.into()).into()
}

/// Declares an agent: an async fn, whose body does the work, or a unit struct, which an engine runs.
///
/// | In `consumes(..)` | The agent fires |
/// |---|---|
/// | `A` / `A, B` / `A, A, A` | on each A / once both are there / once three are there |
/// | a second `consumes(..)` | on either gate |
/// | `Brief, all(Article)` | once the cascade can make no more Articles; `all(Article, partial)` also after a failure |
/// | `where = \|a\| ..`, or `\|b: &B\| ..` with several types | only for artifacts that pass |
/// | `from(agent, external)`, `tags("a", "b")` | only for these producers; for any of these tags |
/// | `watch("observation:slack.*", ..)` | only for a topic that fits any of these patterns |
/// | `when(Route::Tech \| Route::Billing, Urgent::YES)` | once these answers about that one artifact are there |
/// | `semantic_match = ".."` or `["..", ".."]` | only for artifacts that mean all of this. With `semantic_threshold = 0.4` and `semantic_field = body` |
/// | `join(by = order_id, within = "24h")` | on equal keys, such as a set in any order. `by` may be a closure, or one for each type; `within` a count |
/// | `batch(size = 25, timeout = "30s")` | on whichever comes first |
/// | `scope = global` | on artifacts of any cascade, oldest first |
///
/// | In `publishes(A, B, ..)` | Meaning |
/// |---|---|
/// | `fan_out = 3`, `5..=20` or `0..` | How many of each type |
/// | `fan_out = each` | One for each input or group of a `batch(..)`, in order. Each joins its own input's cascade |
/// | `check = is_quoted` | A fn of the output and the inputs. Its error goes back to the model like a field rule's |
/// | `where = \|a\| ..` | Drops the outputs that do not pass |
/// | `visibility = ..`, `tags("a")`, `topic = "a.b"` or `\|a\| ..` | Marks the outputs of this clause |
///
/// | Option | Meaning |
/// |---|---|
/// | `schedule(every = "30s")`, `at = "17:00"`, `cron = ".."` | In place of `consumes(..)`. With `timezone`, `after`, `max_repeats`, `missed` and `overlap` |
/// | `decides(Route, Urgent, threshold = 0.8)` | In place of `publishes(..)`: answers these [`decision`](macro@decision)s about its first input |
/// | `decides(Route, threshold = 0.8, escalate = "..")` | Asks this model what it is unsure of. `escalate` alone asks the builder's `escalation_model` |
/// | `hand_off(to(billing, tech), by = pick)` | An output of its first type triggers only the agent that `pick`, or with `by = model` its engine, names |
/// | `asks(Proposal -> Verdict, by = "finance")` | Its fn may `ctx.ask(..)` a person this. `by` is one or `[..]` several names or labels, of which an answerer needs one |
/// | `workflow = Inner` | On a unit struct: this [`workflow`](macro@workflow) is its body. It gets all the inputs, and its outputs of the published types come back |
/// | `calls(Inner, ..)` | Its fn may `ctx.call(Inner, input)` these workflows |
/// | `delegates` | The agents of its inner workflows also read with its name, labels and tenancy |
/// | `name = ".."` | The default is the identifier in snake case |
/// | `visibility = ..` | A release of its outputs, which otherwise `Inherit` from all that the run has read: `Public`, `Private(agent, ..)`, `Tenant("acme")`, `Labelled("a", ..)` or `After("24h", then = Public)` |
/// | `labels("a", ..)`, `tenant = ".."`, `per_tenant` | What it may see |
/// | `model = ".."`, `engine = path` | What runs a unit struct, or answers `ctx.generate` |
/// | `temperature = 0.2`, `max_tokens = 1000` | In place of the engine's |
/// | `examples = path` | A fn that returns pairs of an input and the right output, which the model is shown |
/// | `tools(search, Inner, ..)` | Fns with `#[flock_tool]` and workflows that the model may call |
/// | `skills("refund-policy", ..)` | Skills of the builder that the model may load |
/// | `mcp("files")`, `mcp("files", allow("read_file", ..))` | A server of the builder whose tools the model may call |
/// | `context = Context::none()` | What the engine sees beside the inputs |
/// | `components(Guard, Logger::new())` | Hooks around its runs |
/// | `fallback = backup` | The agent that takes over a run after the last attempt. It takes and makes the same types |
/// | `best_of(5, score = \|out\| ..)` | Runs it several times, and keeps the output with the highest score |
/// | `best_of(5, vote)` | The same, and keeps the commonest output |
/// | `retries = 2`, `timeout = "30s"`, `max_concurrency = 4` | Limits on its runs |
/// | `prevent_self_trigger = false` | Lets it consume its own outputs |
/// | `crate = path` | Where Flock is, if the manifest does not say |
///
/// A fn takes each consumed type once, in order of first mention, as `&T`, `T` or `Artifact<T>`. A repeated type is
/// a `[T; N]`. A batch, `all(T)`, or a type that gates take in different numbers is a `Vec<T>`. A type that some gate
/// lacks is an `Option`, which is `None` when the run has none of it. `Ctx` and `State<T>` may stand anywhere.
///
/// It returns `C`, `Option<C>` if it may decline, `Vec<C>` with `fan_out`, a tuple of these in the order of
/// `publishes(..)`, or `()`. Any of them may be in a `Result` whose error converts into `BoxError`.
#[proc_macro_attribute]
pub fn agent(args: TokenStream, item: TokenStream) -> TokenStream {
    agent::expand(args.into(), item.into()).into()
}

/// Declares a question for `decides(..)`. Its doc comment is the question, and those of its variants are the criteria.
///
/// | On | Asks for | Its conditions, beside `UNSURE` |
/// |---|---|---|
/// | an enum | One of 2 to 255 options | Each variant |
/// | a unit struct | A yes or no | `YES`, `NO` |
/// | an enum, with `scale` | One of 2 to 10 levels, lowest first | Each variant, and its `.or_higher()` and `.or_lower()` |
/// | an enum, with `checklist` | A yes or no for each variant | Each variant, `PASSED`, `FAILED` |
///
/// It takes `name = ".."` and `crate = path` as [`flock_type`](macro@flock_type) does, and derives the same traits and
/// `Copy`, `Eq` and `Hash`. So a question may be a field of an artifact.
#[proc_macro_attribute]
pub fn decision(args: TokenStream, item: TokenStream) -> TokenStream {
    decision::expand(args.into(), item.into()).into()
}

/// Makes an async fn a tool, which an agent's model may call once it is in the agent's `tools(..)`.
///
/// The doc comment tells the model what it does. Each parameter is an argument of that name, and may have a doc
/// comment, `#[flock(..)]` rules and `#[serde(..)]` as a field of a `#[flock_type]` does. `Ctx` and `State<T>` may
/// stand anywhere, and the model does not see them. It returns anything that implements `Serialize`, or a `Result` of
/// that, whose error goes back to the model.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = ".."` | The default is the identifier |
/// | `parallel` | Its calls may run beside others of the same reply. By default they run in order |
/// | `crate = path` | Where Flock is, if the manifest does not say |
#[proc_macro_attribute]
pub fn flock_tool(args: TokenStream, item: TokenStream) -> TokenStream {
    tool::expand(args.into(), item.into()).into()
}

/// Declares a workflow on a unit struct, and has `cargo build` check how it is wired.
///
/// | Option | Lists |
/// |---|---|
/// | `inputs(Order, Record = Labelled("care"), ..)` | The types that may be published from outside, each with an optional visibility that a publish can only narrow |
/// | `agents(packer, shipping::Courier, ..)` | Fns and unit structs with `#[agent]`, from any module or crate |
/// | `outputs(Receipt, ..)` | Optional: the types that some agent must publish |
/// | `crate = path` | Optional: where Flock is, if the manifest does not tell |
///
/// The struct gets `builder()`, which starts a flock with these agents, and the `Workflow` trait.
#[proc_macro_attribute]
pub fn workflow(attribute: TokenStream, item: TokenStream) -> TokenStream {
    workflow::expand(attribute.into(), item.into()).into()
}

/// What `#[flock_type]` derives in place of `Serialize`.
#[doc(hidden)]
#[proc_macro_derive(SerializeWithRules, attributes(flock, serde))]
pub fn serialize_with_rules(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(flock_type::derive_serialize).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// What `#[flock_type]` derives in place of `Deserialize`.
#[doc(hidden)]
#[proc_macro_derive(DeserializeWithVersions, attributes(flock, serde))]
pub fn deserialize_with_versions(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(flock_type::derive_deserialize).unwrap_or_else(syn::Error::into_compile_error).into()
}
