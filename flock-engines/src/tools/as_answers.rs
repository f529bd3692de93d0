//! Tool calls for a model that has no format for them: each is an answer of its own, held to a schema.

use flock_core::Tool;
use serde_json::Value;

use super::Toolbox;
use crate::LlmError;
use crate::chat::{OutputSchema, ToolCall};
use crate::schema::{self, Decode, Definition, Dialect, Field, Kind, Reading, Shape, legal_name};

pub(crate) const MANNER: &str = "First gather what you need with tools. Answer with one JSON object only.";

pub(crate) struct Menu<'a> {
    /// Each with the name under which it is offered.
    tools: Vec<(&'a str, &'a Tool)>,
    /// One for each tool.
    arguments: Vec<Shape>,
    definitions: Vec<Definition>,
    /// The name to choose when no tool is needed.
    done: String,
}

impl<'a> Menu<'a> {
    pub(crate) fn new(toolbox: &'a Toolbox<'_>) -> Result<Self, LlmError> {
        let (tools, mut definitions): (Vec<_>, _) = (toolbox.tools().collect(), Vec::new());
        let read = |(name, tool): &(&str, &Tool)| {
            let unreadable = |reason| LlmError::Schema { type_name: format!("the arguments of `{name}`"), reason };
            schema::read(name, tool.parameters(), &mut definitions).map_err(unreadable)
        };
        let arguments = tools.iter().map(read).collect::<Result<_, _>>()?;
        let done = legal_name("done", |name| toolbox.has(name));
        Ok(Self { tools, arguments, definitions, done })
    }

    pub(crate) fn ask(&self) -> String {
        let tools = self.tools.iter().zip(&self.arguments).map(|((name, tool), arguments)| {
            let outline = crate::prompt::outline(arguments, &self.definitions);
            let fields = outline.split_once('\n').map_or("", |(_, fields)| fields);
            format!("## {name}\n{}\n{fields}", tool.description())
        });
        format!(
            "# Tools\n{}\n\n# Output\nChoose the next tool to call, as {{\"tool\": name, \"arguments\": {{..}}}}. When the \
             results above are enough, write {{\"tool\": \"{}\"}}.",
            tools.collect::<Vec<_>>().join("\n"),
            self.done
        )
    }

    pub(crate) fn schema(&self) -> Option<OutputSchema> {
        let named = |name: &str| Field::required("tool", Shape::of(Kind::Choice(vec![name.into()])));
        let calls = self.tools.iter().zip(&self.arguments);
        let calls = calls.map(|((name, _), shape)| vec![named(name), Field::required("arguments", shape.clone())]);
        let choices = calls.chain([vec![named(&self.done)]]).map(|fields| Shape::of(Kind::Object(fields)));
        let schema = schema::write(&Shape::of(Kind::Union(choices.collect())), &self.definitions, Dialect::Full)?;
        Some(OutputSchema { name: "next_step".to_owned(), schema })
    }

    /// `None` if the model wants no tool.
    pub(crate) fn read(&self, reply: &str) -> Option<ToolCall> {
        let mut reply: Value = serde_json::from_str(reply).ok()?;
        let position = self.tools.iter().position(|(name, _)| reply["tool"] == *name)?;
        let written = reply.get_mut("arguments")?.take();
        let reading = Reading::Answer(Decode::ObjectsAndLists);
        let mut arguments =
            schema::restore(written.clone(), &self.arguments[position], &self.definitions, reading).unwrap_or(written);
        arguments.as_object_mut().into_iter().for_each(|arguments| arguments.retain(|_, value| !value.is_null()));
        Some(ToolCall { id: String::new(), name: self.tools[position].0.to_owned(), arguments })
    }
}
