//! One `consumes(..)` clause.

use std::cell::RefCell;

use syn::parse::ParseStream;
use syn::{Error, Ident, Result, Type};

use super::choice::{self, Choices};
use super::closure::{self, Predicate};
use super::join::{Join, Key, Window};
use super::routing::{Condition, Meaning, Semantic};
use super::{Given, artifact_type};
use crate::options::values::{AgentName, Count, Period, Text};
use crate::options::{self, Entry, places};
use crate::type_syntax::spelling;

const FOR_A_LIST: &str = "collect several with `batch(..)` or `all(..)`";

pub(in crate::agent) struct Gate {
    /// One for each distinct type, in order of first mention.
    pub(in crate::agent) slots: Vec<Slot>,
    pub(in crate::agent) from: Vec<AgentName>,
    pub(in crate::agent) tags: Vec<Text>,
    pub(in crate::agent) watch: Vec<Text>,
    pub(in crate::agent) when: Vec<Condition>,
    pub(in crate::agent) semantic: Option<Meaning>,
    pub(in crate::agent) pairing: Pairing,
    pub(in crate::agent) batch: Option<Batch>,
    pub(in crate::agent) deadline: Option<Period>,
}

pub(in crate::agent) struct Slot {
    pub(in crate::agent) ty: Type,
    pub(in crate::agent) take: Take,
    pub(in crate::agent) filters: Vec<Predicate>,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::agent) enum Take {
    Count(usize),
    All { partial: bool },
    Maybe,
    First,
}

pub(in crate::agent) enum Pairing {
    Cascade,
    Global,
    /// With a key for each slot.
    Join(Vec<Key>, Window),
}

#[derive(Default)]
pub(in crate::agent) struct Batch {
    pub(in crate::agent) size: Option<Count>,
    pub(in crate::agent) timeout: Option<Period>,
}

/// The clause as written, before its parts are checked against each other.
#[derive(Default)]
struct Clause {
    slots: Vec<Slot>,
    filters: Vec<Predicate>,
    from: Vec<AgentName>,
    tags: Vec<Text>,
    watch: Vec<Text>,
    when: Option<Given<Vec<Condition>>>,
    semantic: Semantic,
    all: Option<Given<()>>,
    choices: Choices,
    join: Option<Given<Join>>,
    batch: Option<Given<Batch>>,
    global: Option<Given<()>>,
}

impl Gate {
    pub(super) fn read(entry: &Entry<'_>) -> Result<Self> {
        let clause = RefCell::new(Clause::default());
        entry.nested("Order", |input| {
            let ty = |input: ParseStream<'_>| {
                choice::refuse_option(input)?;
                clause.borrow_mut().add(artifact_type(input, FOR_A_LIST)?, Take::Count(1))
            };
            options::parse_mixed(input, &places::CONSUMES, ty, |entry| clause.borrow_mut().read(&entry))
        })?;
        let clause = clause.into_inner();
        if clause.slots.is_empty() {
            return Err(entry.error("`consumes(..)` names no type: start with one, as in `consumes(Order, ..)`"));
        }
        clause.check()?;
        clause.into_gate()
    }
}

impl Clause {
    fn add(&mut self, ty: Type, take: Take) -> Result<()> {
        let name = spelling(&ty);
        match (self.slots.iter_mut().find(|slot| spelling(&slot.ty) == name), take) {
            (None, _) => self.slots.push(Slot { ty, take, filters: Vec::new() }),
            (Some(Slot { take: Take::Count(count), .. }), Take::Count(_)) => *count += 1,
            (Some(Slot { take: Take::Maybe | Take::First, .. }), _) | (Some(_), Take::Maybe | Take::First) => {
                return Err(Error::new_spanned(ty, format!("the gate names `{name}` already: keep one")));
            }
            (Some(_), _) => {
                let message = format!("`all({name})` takes every `{name}`, so the gate cannot name it again: keep one");
                return Err(Error::new_spanned(ty, message));
            }
        }
        Ok(())
    }

    fn read(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.name() {
            "where" => self.filters.push(Predicate::read(entry)?),
            "from" => self.from = entry.list("reviewer, external")?,
            "tags" => self.tags = entry.list("\"urgent\"")?,
            "watch" => self.watch = entry.list("\"observation:slack.*\"")?,
            "when" => self.when = Given::new(entry, entry.list("Route::Billing, Urgent::YES")?),
            "semantic_match" | "semantic_threshold" | "semantic_field" => self.semantic.read(entry)?,
            "join" => self.join = Given::new(entry, Join::read(entry)?),
            "batch" => self.batch = Given::new(entry, batch(entry)?),
            "deadline" => self.choices.deadline = Given::new(entry, entry.value("\"2d\"")?),
            "maybe" | "first" => {
                let (ty, take) = self.choices.read(entry, self.slots.first())?;
                self.add(ty, take)?;
            }
            "scope" => {
                let scope: Ident = entry.value("global")?;
                if scope != "global" {
                    let message = "the only scope is `global`: without it, a gate pairs inside one cascade";
                    return Err(Error::new(scope.span(), message));
                }
                self.global = Given::new(entry, ());
            }
            _ => {
                let (ty, take) = all(entry)?;
                self.all = Given::new(entry, ());
                self.add(ty, take)?;
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let count = |slot: &Slot| match slot.take {
            Take::Count(count) => count,
            Take::All { .. } => 0,
            Take::Maybe | Take::First => 1,
        };
        let artifacts: usize = self.slots.iter().map(count).sum();
        let (join, global) = (self.join.as_ref().map(|it| &it.option), self.global.as_ref().map(|it| &it.option));
        if let Some(when) = self.when.as_ref().filter(|_| artifacts > 1 || self.slots.len() > 1) {
            return Err(when.error(
                "`when` routes one artifact, and its partners would wait for ever if that went another way: keep one \
                 type here, and read the others with `ctx.ancestor()` or pair them in the next agent",
            ));
        }
        let (all, batch) = (self.all.as_ref().map(|it| &it.option), self.batch.as_ref().map(|it| &it.option));
        self.choices.check(all, self.join.as_ref(), global.or(batch))?;
        if let Some(all) = &self.all {
            if artifacts == 0 {
                return Err(all.error(
                    "`all(..)` needs another type beside it, whose cascade it collects: `consumes(Brief, all(Article))`",
                ));
            }
            if let Some(option) = join.or(global).or(batch) {
                let message =
                    format!("`all(..)` collects inside one cascade, and `{option}` reaches across them: remove one");
                return Err(Error::new(option.span(), message));
            }
        }
        match (join, global) {
            (Some(_), Some(scope)) => {
                Err(Error::new(scope.span(), "`join` already pairs across cascades: remove `scope`"))
            }
            (Some(option), None) | (None, Some(option)) if artifacts < 2 => Err(Error::new(
                option.span(),
                format!("`{option}` pairs artifacts, and this gate takes only one: add a type, or remove `{option}`"),
            )),
            _ => Ok(()),
        }
    }

    fn into_gate(self) -> Result<Gate> {
        let Self { mut slots, filters, from, tags, watch, when, semantic, join, batch, global, choices, .. } = self;
        let types: Vec<_> = slots.iter().map(|slot| &slot.ty).collect();
        let pairing = match (join, global) {
            (Some(join), _) => Pairing::Join(Join::keys(&join, &types)?, join.value.window),
            (None, Some(_)) => Pairing::Global,
            (None, None) => Pairing::Cascade,
        };
        let (semantic, when) = (semantic.into_semantic(&types)?, when.map(|when| when.value).unwrap_or_default());
        let targets = filters.iter().map(|filter| closure::target(&filter.function, "where", &types));
        for (slot, filter) in targets.collect::<Result<Vec<_>>>()?.into_iter().zip(filters) {
            slots[slot].filters.push(filter);
        }
        let (batch, deadline) = (batch.map(|batch| batch.value), choices.deadline.map(|deadline| deadline.value));
        Ok(Gate { slots, from, tags, watch, when, semantic, pairing, batch, deadline })
    }
}

fn all(entry: &Entry<'_>) -> Result<(Type, Take)> {
    let (mut types, mut partial) = (Vec::new(), false);
    entry.nested("Article", |input| {
        let ty = |input: ParseStream<'_>| artifact_type(input, "`all` makes the list").map(|ty| types.push(ty));
        options::parse_mixed(input, &places::ALL, ty, |entry| entry.flag().map(|()| partial = true))
    })?;
    match <[Type; 1]>::try_from(types) {
        Ok([ty]) => Ok((ty, Take::All { partial })),
        Err(_) => Err(entry.error("`all` takes one type, as in `all(A)` or `all(A, partial)`: repeat it for another")),
    }
}

fn batch(entry: &Entry<'_>) -> Result<Batch> {
    let mut batch = Batch::default();
    entry.nested("size = 25, timeout = \"30s\"", |input| {
        options::parse(input, &places::BATCH, |entry| {
            match entry.name() {
                "size" => batch.size = Some(entry.value("25")?),
                _ => batch.timeout = Some(entry.value("\"30s\"")?),
            }
            Ok(())
        })
    })?;
    Ok(batch)
}

/// A consumed type as the agent's fn takes it, whichever gate fires.
pub(in crate::agent) struct Input<'a> {
    pub(in crate::agent) ty: &'a Type,
    pub(in crate::agent) shape: Shape,
    /// Whether some gate lacks the type, or may fire without it.
    pub(in crate::agent) optional: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::agent) enum Shape {
    One,
    Array(usize),
    List,
}

impl<'a> Input<'a> {
    pub(super) fn of(gates: &'a [Gate], with_batches: bool) -> Vec<Self> {
        let mut inputs = Vec::<(Self, usize)>::new();
        for (gate, slot) in gates.iter().flat_map(|gate| gate.slots.iter().map(move |slot| (gate, slot))) {
            let is_batch = with_batches && gate.batch.is_some();
            let shape = match slot.take {
                Take::Count(1) if !is_batch => Shape::One,
                Take::Count(count) if !is_batch => Shape::Array(count),
                Take::Maybe | Take::First => Shape::One,
                _ => Shape::List,
            };
            let is_certain = usize::from(slot.take != Take::Maybe);
            match inputs.iter_mut().find(|(input, _)| spelling(input.ty) == spelling(&slot.ty)) {
                Some((input, mentions)) => {
                    input.shape = if input.shape == shape { shape } else { Shape::List };
                    *mentions += is_certain;
                }
                None => inputs.push((Self { ty: &slot.ty, shape, optional: false }, is_certain)),
            }
        }
        inputs.into_iter().map(|(input, mentions)| Self { optional: mentions < gates.len(), ..input }).collect()
    }

    /// The simplest parameter type that fits, for errors.
    pub(in crate::agent) fn suggestion(&self) -> String {
        let name = spelling(self.ty);
        let present = match self.shape {
            Shape::One => format!("&{name}"),
            Shape::Array(count) => format!("[{name}; {count}]"),
            Shape::List => format!("Vec<{name}>"),
        };
        if self.optional { format!("Option<{present}>") } else { present }
    }
}
