//! Writes a program as definitions: with a file for each inner workflow, or with all its agents in one.

use std::path::Path;

use super::program::{Amount, Kind, Program, Step};

/// One definition. Each numbers its types from the start, so an inner one has the types of the one around it.
pub(super) struct Layout<'a> {
    folder: &'a Path,
    nests: bool,
    types: Vec<String>,
    /// Their tables.
    agents: Vec<String>,
}

impl<'a> Layout<'a> {
    /// Its input is an `In`, and each of its outputs an `Out`.
    pub(super) fn write(program: &Program, folder: &'a Path, name: &str, nests: bool) {
        Self { folder, nests, types: Vec::new(), agents: Vec::new() }.save(program, name, "In", "Out");
    }

    fn save(mut self, program: &Program, name: &str, input: &str, output: &str) {
        self.types = vec![input.to_owned(), output.to_owned()];
        self.add(program, input, output);
        let types: String = self.types.iter().map(|name| format!("{name} = 'value: int, odd: bool'\n")).collect();
        let text = format!("inputs = ['{input}']\noutputs = ['{output}']\n[types]\n{types}{}", self.agents.concat());
        std::fs::write(self.folder.join(format!("{name}.toml")), text).unwrap();
    }

    fn new_type(&mut self) -> String {
        let name = (0..).map(|number| format!("T{number}")).find(|name| !self.types.contains(name)).unwrap();
        self.types.push(name.clone());
        name
    }

    fn add_step(&mut self, step: Step, gate: &str, output: &str) -> Vec<String> {
        let name = step.name(self.agents.len());
        let amount = if step.kind == Kind::Spread { Amount::Any } else { Amount::One };
        self.agents.push(format!("[agents.{name}]\nconsumes = {{ {gate} }}\n{}\n", publishes(output, amount)));
        vec![name]
    }

    /// Adds the parts, which publish one new type, and gives that with the agents by which the last one does.
    fn add_parts(&mut self, parts: &[Program], input: &str) -> (String, Vec<String>) {
        let output = self.new_type();
        let mut producers = Vec::new();
        for part in parts {
            producers = self.add(part, input, &output);
        }
        (output, producers)
    }

    /// Gives the agents that publish the program's outputs.
    fn add(&mut self, program: &Program, input: &str, output: &str) -> Vec<String> {
        let plain = |kind: &str| format!("types = '{kind}'");
        let where_odd = |kind: &str, is_odd: bool| format!("types = '{kind}', where.odd = {is_odd}");
        let (step, gate) = match program {
            Program::Plain(step) => (step, plain(input)),
            Program::Filtered(step) => (step, where_odd(input, true)),
            Program::Chain(parts) => {
                let (middle, _) = self.add_parts(&parts[..1], input);
                return self.add(&parts[1], &middle, output);
            }
            Program::Both(parts) => return parts.iter().flat_map(|part| self.add(part, input, output)).collect(),
            Program::FromSecond(parts, step) => {
                let (middle, producers) = self.add_parts(&parts[..], input);
                (step, format!("types = '{middle}', from = {producers:?}"))
            }
            Program::Diamond(parts, step) => {
                let (left, _) = self.add_parts(&parts[..1], input);
                let (right, _) = self.add_parts(&parts[1..], input);
                (step, format!("types = ['{left}', '{right}']"))
            }
            Program::All(part, step) | Program::Maybe(part, step) => {
                let take = if matches!(program, Program::All(..)) { "all" } else { "maybe" };
                let (item, _) = self.add_parts(std::slice::from_ref(part), input);
                (step, format!("types = '{input}', {take} = '{item}'"))
            }
            Program::Race(parts, step) => {
                let (offer, _) = self.add_parts(&parts[..], input);
                (step, format!("types = '{input}', first = '{offer}'"))
            }
            Program::Loop(body, step) => {
                let head = self.new_type();
                self.add_step(*step, &plain(input), &head);
                let (result, _) = self.add_parts(std::slice::from_ref(body), &head);
                self.add_step(*step, &where_odd(&result, true), &head);
                (step, where_odd(&result, false))
            }
            Program::Call(number, inner) if self.nests => return self.add_call(*number, inner, input, output),
            Program::Call(_, inner) => return self.add(inner, input, output),
        };
        self.add_step(*step, &gate, output)
    }

    fn add_call(&mut self, number: u32, inner: &Program, input: &str, output: &str) -> Vec<String> {
        let file = format!("inner_{number}_{input}_{output}");
        Self { types: Vec::new(), agents: Vec::new(), ..*self }.save(inner, &file, input, output);
        let name = format!("call_{}", self.agents.len());
        let publishes = publishes(output, inner.amount());
        self.agents.push(format!("[agents.{name}]\nconsumes = '{input}'\n{publishes}\nworkflow = '{file}.toml'\n"));
        vec![name]
    }
}

fn publishes(kind: &str, amount: Amount) -> String {
    match amount {
        Amount::One => format!("publishes = '{kind}'"),
        Amount::Optional => format!("publishes = {{ type = '{kind}', fan_out = {{ min = 0, max = 1 }} }}"),
        Amount::Any => format!("publishes = {{ type = '{kind}', fan_out = {{ min = 0 }} }}"),
    }
}
