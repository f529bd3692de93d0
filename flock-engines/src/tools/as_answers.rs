//! Tool calls for a model that has no format for them: each is an answer of its own, held to a schema.

use serde_json::Value;

use crate::LlmError;
use crate::chat::{OutputSchema, ToolCall, ToolOffer};
use crate::schema::{self, Definition, Dialect, Field, Kind, Shape, legal_name};

pub(crate) const MANNER: &str = "First gather what you need with tools. Answer with one JSON object only.";

pub(crate) struct Menu<'a> {
    offers: &'a [ToolOffer],
    /// One for each offer.
    arguments: Vec<Shape>,
    definitions: Vec<Definition>,
    /// The name to choose when no tool is needed.
    done: String,
}

impl<'a> Menu<'a> {
    pub(crate) fn new(offers: &'a [ToolOffer]) -> Result<Self, LlmError> {
        let mut definitions = Vec::new();
        let read = |ToolOffer { name, parameters, .. }: &ToolOffer| {
            let unreadable = |reason| LlmError::Schema { type_name: format!("the arguments of `{name}`"), reason };
            schema::read(name, parameters, &mut definitions).map_err(unreadable)
        };
        let arguments = offers.iter().map(read).collect::<Result<_, _>>()?;
        let done = legal_name("done", |name| offers.iter().any(|offer| offer.name == name));
        Ok(Self { offers, arguments, definitions, done })
    }

    pub(crate) fn ask(&self) -> String {
        let tools = self.offers.iter().zip(&self.arguments).map(|(offer, arguments)| {
            let outline = crate::prompt::outline(arguments, &self.definitions);
            let fields = outline.split_once('\n').map_or("", |(_, fields)| fields);
            format!("## {}\n{}\n{fields}", offer.name, offer.description)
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
        let calls = self.offers.iter().zip(&self.arguments);
        let calls = calls.map(|(offer, shape)| vec![named(&offer.name), Field::required("arguments", shape.clone())]);
        let choices = calls.chain([vec![named(&self.done)]]).map(|fields| Shape::of(Kind::Object(fields)));
        let schema = schema::write(&Shape::of(Kind::Union(choices.collect())), &self.definitions, Dialect::Full)?;
        Some(OutputSchema { name: "next_step".to_owned(), schema })
    }

    /// `None` if the model wants no tool.
    pub(crate) fn read(&self, reply: &str) -> Option<ToolCall> {
        let mut reply: Value = serde_json::from_str(reply).ok()?;
        let position = self.offers.iter().position(|offer| reply["tool"] == offer.name)?;
        let written = reply.get_mut("arguments")?.take();
        let mut arguments =
            schema::restore(written.clone(), &self.arguments[position], &self.definitions).unwrap_or(written);
        arguments.as_object_mut().into_iter().for_each(|arguments| arguments.retain(|_, value| !value.is_null()));
        Some(ToolCall { id: String::new(), name: self.offers[position].name.clone(), arguments })
    }
}
