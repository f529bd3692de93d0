//! Says in words the keywords that narrow a type.

use serde_json::Value;

use super::{Kind, Shape, join};

/// The description of a shape, followed by a sentence for each rule that is `wanted`.
pub(crate) fn restate(shape: &Shape, wanted: impl Fn(&str) -> bool) -> String {
    let rules = shape.rules.iter().filter(|(keyword, _)| wanted(keyword));
    let sentences = rules.filter_map(|(keyword, value)| sentence(&shape.kind, keyword, value));
    sentences.fold(shape.description.clone(), |text, sentence| join(&text, &sentence))
}

fn sentence(kind: &Kind, keyword: &str, value: &Value) -> Option<String> {
    let plural = if *value == 1 { "" } else { "s" };
    Some(match keyword {
        "minimum" => format!("At least {value}."),
        "maximum" => format!("At most {value}."),
        "exclusiveMinimum" => format!("Greater than {value}."),
        "exclusiveMaximum" => format!("Less than {value}."),
        "multipleOf" => format!("A multiple of {value}."),
        "minLength" => format!("At least {value} character{plural}."),
        "maxLength" => format!("At most {value} character{plural}."),
        "minItems" => format!("At least {value} item{plural}."),
        "maxItems" => format!("At most {value} item{plural}."),
        "uniqueItems" if *value == true => "No item twice.".to_owned(),
        "pattern" => format!("Must match the regular expression `{}`.", value.as_str()?),
        // A number's format, such as `uint32`, tells a model nothing that its bounds do not.
        "format" if matches!(kind, Kind::Scalar("string")) => format!("In the format `{}`.", value.as_str()?),
        _ => return None,
    })
}
