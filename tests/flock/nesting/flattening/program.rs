//! Random programs, each of which makes a list of numbers from one number, and what they mean without any flock.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

const MAX_HEIGHT: u32 = 4;

/// It depends on the order of the values.
pub(super) fn mix(salt: u32, values: &[u32]) -> u32 {
    let mut hasher = DefaultHasher::new();
    (salt, values).hash(&mut hasher);
    hasher.finish() as u32
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// One output.
    Map,
    /// The same after an hour, so that it loses any race.
    Slow,
    /// One output, whatever the order of its inputs.
    Unordered,
    /// Up to three outputs.
    Spread,
}

/// The work of one agent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) kind: Kind,
    pub(super) salt: u32,
}

impl Step {
    /// `position` tells it from the other agents of its workflow.
    pub(super) fn name(self, position: usize) -> String {
        format!("{:?}_{}_{position}", self.kind, self.salt).to_lowercase()
    }

    pub(super) fn of_name(name: &str) -> Self {
        let parts: Vec<_> = name.split('_').collect();
        let kind = match parts[0] {
            "map" => Kind::Map,
            "unordered" => Kind::Unordered,
            "slow" => Kind::Slow,
            _ => Kind::Spread,
        };
        Self { kind, salt: parts[1].parse().unwrap() }
    }

    pub(super) fn delay_ms(self) -> u64 {
        if self.kind == Kind::Slow { 3_600_000 } else { 0 }
    }

    pub(super) fn outputs(self, inputs: &[u32]) -> Vec<u32> {
        let mut inputs = inputs.to_vec();
        if self.kind == Kind::Unordered {
            inputs.sort_unstable();
        }
        let value = mix(self.salt, &inputs);
        let count = if self.kind == Kind::Spread { value % 4 } else { 1 };
        (0..count).map(|index| mix(index, &[value])).collect()
    }
}

/// How many outputs a program has for one input.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Amount {
    One,
    Optional,
    Any,
}

/// Its last agent is the `Step`, where it has one.
#[derive(Clone, Debug)]
pub(super) enum Program {
    Plain(Step),
    /// Its gate takes only odd numbers.
    Filtered(Step),
    Chain(Box<[Self; 2]>),
    /// Both publish one type.
    Both(Box<[Self; 2]>),
    /// Both publish one type, of which the step takes only what is `from` the second.
    FromSecond(Box<[Self; 2]>, Step),
    Diamond(Box<[Self; 2]>, Step),
    All(Box<Self>, Step),
    Maybe(Box<Self>, Step),
    /// The first is slow, so the second wins.
    Race(Box<[Self; 2]>, Step),
    /// It goes round again while its result is odd. The step is also the way in and the way back.
    Loop(Box<Self>, Step),
    /// An inner workflow. Its number is the same in each use.
    Call(u32, Box<Self>),
}

impl Program {
    /// One that has an inner workflow.
    pub(super) fn random(rng: &mut Rng) -> Self {
        loop {
            let program = Self::with_at_most(Amount::Any, MAX_HEIGHT, rng);
            if format!("{program:?}").contains("Call") {
                return program;
            }
        }
    }

    fn with_at_most(amount: Amount, height: u32, rng: &mut Rng) -> Self {
        let step = Step { kind: Kind::Map, salt: rng.u32(..1000) };
        let part = |amount, rng: &mut Rng| Self::with_at_most(amount, height - 1, rng);
        let pair = |amount, rng: &mut Rng| {
            let first = part(amount, rng);
            let uses_it_twice = matches!(first, Self::Call(..)) && rng.bool();
            Box::new([first.clone(), if uses_it_twice { first } else { part(amount, rng) }])
        };
        let program = match if height == 0 { rng.u8(..3) } else { rng.u8(..14) } {
            0 if amount == Amount::Any => Self::Plain(Step { kind: Kind::Spread, ..step }),
            1 if amount != Amount::One => Self::Filtered(step),
            3..=5 => Self::Chain(pair(amount, rng)),
            6 if amount == Amount::Any => Self::Both(pair(amount, rng)),
            7 => Self::FromSecond(pair(amount, rng), step),
            8 => Self::Diamond(pair(Amount::One, rng), step),
            9 | 10 => {
                let items = part(Amount::Any, rng);
                let kind = if items.keeps_its_order() { Kind::Map } else { Kind::Unordered };
                Self::All(items.into(), Step { kind, ..step })
            }
            11 => Self::Maybe(part(Amount::Optional, rng).into(), step),
            12 => {
                let slow = Self::Plain(Step { kind: Kind::Slow, ..step });
                let loser = Self::Chain([Self::with_at_most(Amount::One, 0, rng), slow].into()).perhaps_called(rng);
                Self::Race([loser, part(Amount::One, rng)].into(), step)
            }
            13 => Self::Loop(part(Amount::One, rng).into(), step),
            _ => Self::Plain(step),
        };
        program.perhaps_called(rng)
    }

    fn perhaps_called(self, rng: &mut Rng) -> Self {
        if rng.u8(..3) == 0 { Self::Call(rng.u32(..), self.into()) } else { self }
    }

    pub(super) fn amount(&self) -> Amount {
        match self {
            Self::Plain(Step { kind: Kind::Spread, .. }) | Self::Both(_) => Amount::Any,
            Self::Filtered(_) => Amount::Optional,
            Self::Chain(parts) => {
                let [first, second] = [parts[0].amount(), parts[1].amount()];
                if first > second { first } else { second }
            }
            Self::FromSecond(parts, _) => parts[1].amount(),
            Self::Call(_, inner) => inner.amount(),
            _ => Amount::One,
        }
    }

    /// An `all(..)` interleaves the fan-outs of several agents by their index, and a call's outputs are one fan-out.
    fn keeps_its_order(&self) -> bool {
        match self {
            Self::Both(parts) => parts.iter().all(|part| part.amount() == Amount::One),
            Self::Chain(parts) => parts.iter().all(Self::keeps_its_order),
            Self::FromSecond(parts, _) => parts[1].keeps_its_order(),
            Self::Call(_, inner) => inner.keeps_its_order(),
            _ => true,
        }
    }

    pub(super) fn evaluate(&self, input: u32) -> Vec<u32> {
        let with_input = |program: &Self| [vec![input], program.evaluate(input)].concat();
        let of_both = |parts: &[Self; 2]| [parts[0].evaluate(input), parts[1].evaluate(input)].concat();
        match self {
            Self::Filtered(_) if input.is_multiple_of(2) => Vec::new(),
            Self::Plain(step) | Self::Filtered(step) => step.outputs(&[input]),
            Self::Chain(parts) => parts[0].evaluate(input).into_iter().flat_map(|it| parts[1].evaluate(it)).collect(),
            Self::Both(parts) => of_both(parts),
            Self::FromSecond(parts, step) => {
                parts[1].evaluate(input).into_iter().flat_map(|it| step.outputs(&[it])).collect()
            }
            Self::Diamond(parts, step) => step.outputs(&of_both(parts)),
            Self::All(part, step) | Self::Maybe(part, step) => step.outputs(&with_input(part)),
            Self::Race(parts, step) => step.outputs(&with_input(&parts[1])),
            Self::Loop(body, step) => {
                let mut value = input;
                loop {
                    value = body.evaluate(step.outputs(&[value])[0])[0];
                    if value.is_multiple_of(2) {
                        return step.outputs(&[value]);
                    }
                }
            }
            Self::Call(_, inner) => inner.evaluate(input),
        }
    }
}
