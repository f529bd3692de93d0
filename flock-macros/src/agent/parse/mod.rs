//! Reads the options of `#[agent(..)]`. Each clause checks what can be checked inside it.

mod ask;
mod choice;
mod closure;
mod engine;
mod function;
mod gate;
mod join;
mod output;
mod routing;
mod schedule;

use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, LitBool, LitInt, Path, Result, Type};

use self::ask::Ask;
pub(super) use self::closure::Predicate;
use self::engine::{Server, examples, model, temperature};
pub(super) use self::function::{Function, Parameter};
pub(super) use self::gate::{Gate, Input, Pairing, Shape, Take};
pub(super) use self::join::{Key, Window};
pub(super) use self::output::{FanOut, Output, Topic};
use self::routing::{Decides, HandOff};
use crate::options::values::{AgentName, Count, Period, Text, whole_number};
use crate::options::{self, Entry, places};
use crate::type_syntax::{bare, inside, referent, spelling};
use crate::visibility::Visibility;

/// A value with the name of its option, at which errors about it point.
pub(super) struct Given<T> {
    pub(super) option: Ident,
    pub(super) value: T,
}

impl<T> Given<T> {
    fn new(entry: &Entry<'_>, value: T) -> Option<Self> {
        Some(Self { option: entry.ident.clone(), value })
    }

    pub(super) fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(self.option.span(), message)
    }
}

#[derive(Default)]
pub(super) struct Options {
    pub(super) gates: Vec<Gate>,
    pub(super) schedule: Option<Given<proc_macro2::TokenStream>>,
    pub(super) outputs: Vec<Output>,
    /// Its questions are among the outputs.
    pub(super) decides: Option<Given<Decides>>,
    pub(super) publishes: Option<Given<()>>,
    pub(super) hand_off: Option<Given<HandOff>>,
    pub(super) asks: Vec<Ask>,
    pub(super) workflow: Option<Given<Path>>,
    pub(super) calls: Option<Given<Vec<Path>>>,
    pub(super) delegates: Option<Given<()>>,
    pub(super) name: Option<Text>,
    pub(super) visibility: Option<Given<Visibility>>,
    pub(super) labels: Vec<Text>,
    pub(super) tenant: Option<Text>,
    pub(super) per_tenant: Option<Given<()>>,
    pub(super) model: Option<Given<Expr>>,
    pub(super) engine: Option<Given<Expr>>,
    pub(super) temperature: Option<Given<f64>>,
    pub(super) max_tokens: Option<Given<Count>>,
    pub(super) context: Option<Given<Expr>>,
    pub(super) examples: Option<Given<Path>>,
    pub(super) tools: Option<Given<Vec<Path>>>,
    pub(super) skills: Option<Given<Vec<Text>>>,
    pub(super) servers: Vec<Given<Server>>,
    pub(super) components: Vec<Expr>,
    /// With the closure of `score`, or `None` for `vote`.
    pub(super) best_of: Option<Given<(Count, Option<Expr>)>>,
    pub(super) retries: Option<u32>,
    pub(super) timeout: Option<Period>,
    pub(super) fallback: Option<Path>,
    pub(super) max_concurrency: Option<Count>,
    pub(super) prevent_self_trigger: Option<LitBool>,
    pub(super) krate: Option<Path>,
}

impl Options {
    /// Keeps what it has read before an error, which the stub then uses.
    pub(super) fn read(&mut self, input: ParseStream<'_>) -> Result<()> {
        options::parse(input, &places::AGENT, |entry| {
            match entry.name() {
                "consumes" => self.gates.push(Gate::read(&entry)?),
                "schedule" => self.schedule = Given::new(&entry, schedule::read(&entry)?),
                "publishes" => {
                    self.outputs.extend(Output::read(&entry)?);
                    self.publishes = Given::new(&entry, ());
                }
                "decides" => {
                    let (outputs, decides) = routing::decides(&entry)?;
                    self.outputs.extend(outputs);
                    self.decides = Given::new(&entry, decides);
                }
                "hand_off" => self.hand_off = Given::new(&entry, HandOff::read(&entry)?),
                "asks" => self.asks.extend(Ask::read(&entry)?),
                "workflow" => self.workflow = Given::new(&entry, entry.value("Review")?),
                "calls" => self.calls = Given::new(&entry, distinct_paths(&entry, "Review", "workflow")?),
                "delegates" => self.delegates = Given::new(&entry, entry.flag()?),
                "name" => self.name = Some(entry.value("\"reviewer\"")?),
                "visibility" => self.visibility = Given::new(&entry, Visibility::read(&entry)?),
                "labels" => self.labels = entry.list("\"clearance:secret\"")?,
                "tenant" => self.tenant = Some(entry.value("\"acme\"")?),
                "per_tenant" => self.per_tenant = Given::new(&entry, entry.flag()?),
                "model" => self.model = Given::new(&entry, model(&entry)?),
                "engine" => self.engine = Given::new(&entry, entry.value("path::to::engine")?),
                "temperature" => self.temperature = Given::new(&entry, temperature(&entry)?),
                "max_tokens" => self.max_tokens = Given::new(&entry, entry.value("1000")?),
                "context" => self.context = Given::new(&entry, entry.value("Context::none()")?),
                "examples" => self.examples = Given::new(&entry, examples(&entry)?),
                "tools" => self.tools = Given::new(&entry, distinct_paths(&entry, "search, fetch", "tool")?),
                "skills" => self.skills = Given::new(&entry, entry.list("\"refund-policy\"")?),
                "mcp" => self.servers.extend(Given::new(&entry, Server::read(&entry, &self.servers)?)),
                "components" => self.components = entry.list("Guard, Logger::new()")?,
                "best_of" => self.best_of = Given::new(&entry, best_of(&entry)?),
                "retries" => self.retries = Some(whole_number(&entry.value::<LitInt>("2")?)?),
                "timeout" => self.timeout = Some(entry.value("\"30s\"")?),
                "fallback" => self.fallback = Some(entry.value("path::to::agent")?),
                "max_concurrency" => self.max_concurrency = Some(entry.value("4")?),
                "prevent_self_trigger" => self.prevent_self_trigger = Some(entry.value("false")?),
                _ => self.krate = Some(entry.value("path::to::flock")?),
            }
            Ok(())
        })
    }

    /// The workflow that is the agent's body, or those of `calls(..)`.
    pub(super) fn workflows(&self) -> impl Iterator<Item = &Path> {
        self.workflow.iter().map(|it| &it.value).chain(self.calls.iter().flat_map(|it| &it.value))
    }

    /// An option that means something only to an engine.
    pub(super) fn for_the_engine(&self) -> Option<&Ident> {
        [&self.model, &self.engine].into_iter().flatten().map(|it| &it.option).next().or(self.for_generating())
    }

    /// An option that means nothing to a decision model.
    pub(super) fn for_generating(&self) -> Option<&Ident> {
        (self.context.iter().map(|it| &it.option).chain(self.temperature.iter().map(|it| &it.option)))
            .chain(self.max_tokens.iter().map(|it| &it.option))
            .chain(self.for_tools())
            .next()
    }

    /// An option that gives the model tools.
    pub(super) fn for_tools(&self) -> Option<&Ident> {
        (self.tools.iter().map(|it| &it.option).chain(self.skills.iter().map(|it| &it.option)))
            .chain(self.servers.iter().map(|it| &it.option))
            .next()
    }

    /// The `escalate` of `decides(..)`, with its model if it names one.
    pub(super) fn escalate(&self) -> Option<Option<&Expr>> {
        self.decides.as_ref()?.value.escalate.as_ref().map(Option::as_ref)
    }

    pub(super) fn name_of(&self, ident: &Ident) -> String {
        self.name.as_ref().map_or_else(|| AgentName::of(ident).0, |name| name.0.value())
    }

    /// Each consumed type once, in order of first mention.
    pub(super) fn inputs(&self) -> Vec<Input<'_>> {
        Input::of(&self.gates, true)
    }

    /// The inputs that a check of `output` takes. With `fan_out = each` those are one group, as if there were no batch.
    pub(super) fn inputs_checked_with(&self, output: &Output) -> Vec<Input<'_>> {
        Input::of(&self.gates, !matches!(output.clause.fan_out, Some(FanOut::Each(_))))
    }
}

/// Reads a list of tools or workflows, which `kind` names.
fn distinct_paths(entry: &Entry<'_>, example: &str, kind: &str) -> Result<Vec<Path>> {
    let paths: Vec<Path> = entry.list(example)?;
    let spelling = |path: &Path| quote::quote!(#path).to_string();
    match (0..paths.len()).find(|&at| paths[..at].iter().any(|earlier| spelling(earlier) == spelling(&paths[at]))) {
        Some(second) => Err(Error::new_spanned(&paths[second], format!("this {kind} is listed twice: keep one"))),
        None => Ok(paths),
    }
}

fn best_of(entry: &Entry<'_>) -> Result<(Count, Option<Expr>)> {
    const EXAMPLE: &str = "5, score = |out| out.confidence";
    let incomplete = || {
        let fix = format!("write `best_of({EXAMPLE})` or `best_of(5, vote)`");
        entry.error(format!("`best_of` takes one count, and either a score or a vote: {fix}"))
    };
    let (mut candidates, mut score, mut is_vote) = (None, None, false);
    entry.nested(EXAMPLE, |input| {
        let count = |input: ParseStream<'_>| {
            if !input.peek(LitInt) || candidates.is_some() {
                return Err(incomplete());
            }
            input.parse().map(|count| candidates = Some(count))
        };
        options::parse_mixed(input, &places::BEST_OF, count, |entry| match entry.name() {
            "score" => closure::read(&entry, "|out| out.confidence").map(|closure| score = Some(closure)),
            _ => entry.flag().map(|()| is_vote = true),
        })
    })?;
    candidates.filter(|_| score.is_some() != is_vote).map(|candidates| (candidates, score)).ok_or_else(incomplete)
}

/// Reads a type of `consumes`, `publishes` or `asks`. `for_a_list` says what to write in place of a `Vec`.
fn artifact_type(input: ParseStream<'_>, for_a_list: &str) -> Result<Type> {
    let ty: Type = input.parse().map_err(|error| Error::new(error.span(), "expected a type or an option"))?;
    let wrapped = referent(&ty).or_else(|| inside(&ty, "Option")).or_else(|| inside(&ty, "Artifact"));
    let message = match (wrapped, inside(&ty, "Vec"), bare(&ty)) {
        (Some(inner), ..) => format!("name the type alone here: `{}`", spelling(inner)),
        (_, Some(item), _) => format!("name the type alone here, `{}`, and {for_a_list}", spelling(item)),
        (_, _, Type::Path(_) | Type::Macro(_)) => return Ok(ty),
        _ => "expected the name of a `#[flock_type]`: list several with commas between them".to_owned(),
    };
    Err(Error::new_spanned(ty, message))
}
