//! The items of `fan_out = each`. Each names its input, because a model may skip, repeat or reorder them.

use serde_json::{Value, json};

use crate::schema::{Field, Kind, Shape};

const INPUT: &str = "input";
const OUTPUT: &str = "output";

/// The number comes first, so that the model has chosen an input before it writes about it.
pub(crate) fn item(output: Shape, inputs: usize) -> Shape {
    let description = "The number of the input that this item is for. Use each number once, in order.".to_owned();
    let mut number = Shape { description, ..Shape::of(Kind::Scalar("integer")) };
    number.rules.insert("minimum".to_owned(), 1.into());
    if (1..usize::MAX).contains(&inputs) {
        number.rules.insert("maximum".to_owned(), inputs.into());
    }
    Shape::of(Kind::Object(vec![Field::required(INPUT, number), Field::required(OUTPUT, output)]))
}

/// The items that a model would write for these outputs.
pub(crate) fn items(outputs: &[Value]) -> Value {
    outputs.iter().zip(1..).map(|(output, number)| json!({ INPUT: number, OUTPUT: output })).collect()
}

/// The outputs in the order of their inputs, or what is wrong with the numbers, in words for the model.
pub(crate) fn in_order(items: Vec<Value>, inputs: usize) -> Result<Vec<Value>, String> {
    let mut places = vec![None; inputs];
    for mut item in items {
        let Some(output) = item.get_mut(OUTPUT).map(Value::take) else {
            return Err(format!("each item must be an object with an `{INPUT}` and an `{OUTPUT}`"));
        };
        let number = &item[INPUT];
        if number.is_null() {
            return Err(format!("an item has no `{INPUT}`, which must be the number of its input"));
        }
        let Some(place) = position(number).and_then(|at| places.get_mut(at)) else {
            return Err(format!("there is no input {number}: they are numbered 1 to {inputs}"));
        };
        if place.replace(output).is_some() {
            return Err(format!("input {number} has several items, and must have one"));
        }
    }
    let missing = (1..).zip(&places).filter(|(_, place)| place.is_none());
    let missing: Vec<_> = missing.map(|(number, _): (usize, _)| number.to_string()).collect();
    if !missing.is_empty() {
        return Err(format!("every input must have an item, and there is none for {}", missing.join(", ")));
    }
    Ok(places.into_iter().flatten().collect())
}

/// A model that is not held to the schema may put the number in quotes.
fn position(number: &Value) -> Option<usize> {
    let number = match number {
        Value::String(text) => text.parse().ok()?,
        _ => usize::try_from(number.as_u64()?).ok()?,
    };
    number.checked_sub(1)
}
