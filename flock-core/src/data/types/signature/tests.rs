//! Tests of the parser for signatures.

use fastrand::Rng;

use super::{Field, FieldKind, SyntaxError, parse};

fn read(text: &str) -> Result<Vec<Field<String>>, SyntaxError> {
    parse(text, &mut |name| if name.starts_with("Known") { Ok(name.to_owned()) } else { Err("unknown".to_owned()) })
}

#[test]
fn a_comma_ends_a_description_only_before_a_field() {
    for (text, expected) in [
        ("a, b", "a= b="),
        ("a | one, two, b: int | three,", "a=one, two b=three"),
        ("a | like (x, y: z), b | sad :(, c | end", "a=like (x, y: z) b=sad :( c=end"),
        ("a | \"note, e: g\", b", "a=note, e: g b="),
        ("a | \"this\" or that", "a=\"this\" or that"),
        ("\r\n a | goes on\r\n  over here\r\n b\r\n c: int\r\n", "a=goes on over here b= c="),
    ] {
        let fields: Vec<_> =
            read(text).unwrap().iter().map(|field| format!("{}={}", field.name, field.description)).collect();
        assert_eq!(fields.join(" "), expected);
    }
}

#[test]
fn an_error_points_at_its_column() {
    for (text, expected) in [
        ("", "column 1: expected the name of a field"),
        ("größe: integer", "column 8: unknown"),
        ("a: list[int", "column 12: expected `]`"),
        ("a: dict[int, str]", "column 9: the keys"),
        ("a: Literal[x]", "column 12: expected text"),
        ("a, b, a", "column 7: there is a field `a`"),
        ("a: int | None", "column 10: a description"),
        ("a\nb c", "its line 2, column 3: expected"),
        (&format!("a: {}", "list[".repeat(9999)), "column 84: types may nest"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
}

fn any_kind(rng: &mut Rng) -> (FieldKind<String>, String) {
    let wrap = |rng: &mut Rng, make: fn(_) -> _, opening: &str| {
        let (kind, text) = any_kind(rng);
        (make(Box::new(kind)), format!("{opening}{text}]"))
    };
    match rng.u8(..9) {
        0 => (FieldKind::Str, "str".into()),
        1 => (FieldKind::Int, " int ".into()),
        2 => (FieldKind::Float, "float".into()),
        3 => (FieldKind::Bool, "bool".into()),
        4 => wrap(rng, FieldKind::List, "list["),
        5 => wrap(rng, FieldKind::Dict, "dict[str, "),
        6 => wrap(rng, FieldKind::Optional, "Optional ["),
        7 => (FieldKind::Literal(vec!["a, b]".into(), "it's | \"".into()]), r#"Literal['a, b]', "it's | \""]"#.into()),
        _ => (FieldKind::Named("Known.Thing".into()), "Known.Thing".into()),
    }
}

fn any_signature(rng: &mut Rng) -> (Vec<Field<String>>, String) {
    let field = |nth| {
        let name = format!("é{nth}");
        let (kind, text) = any_kind(rng);
        let description = ["", "Plain", "red, green, blue", "[a, b: c] | d", "3, 4: five"][rng.usize(..5)];
        let bar = if description.is_empty() { "" } else { " | " };
        let text = format!("{name}:{text}{bar}{description}{}", [",", ", ", "\n", ",\r\n"][rng.usize(..4)]);
        (Field { name, kind, description: description.to_owned() }, text)
    };
    (0..5).map(field).unzip()
}

#[test]
fn what_is_written_is_read() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let (fields, text) = any_signature(&mut rng);
        assert_eq!(read(&text), Ok(fields), "{text}");
    }
}

#[test]
fn any_damage_gives_fields_or_a_position_in_the_text() {
    let mut rng = Rng::with_seed(2);
    let noise = Vec::from_iter(",:|[](){}\"'\\\n\r .a1é\u{a0}\u{2028}🐦\0".chars());
    for _ in 0..20_000 {
        let mut chars: Vec<_> = any_signature(&mut rng).1.chars().collect();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..=chars.len());
            chars.splice(at..chars.len().min(at + rng.usize(..9)), rng.bool().then(|| noise[rng.usize(..noise.len())]));
        }
        let text = String::from_iter(chars);
        match read(&text) {
            Ok(fields) => assert!(fields.iter().all(|field| text.contains(&field.name)), "{text}"),
            Err(error) => {
                let line = text.split('\n').nth(error.line - 1).unwrap();
                assert!(error.column <= line.chars().count() + 1, "{text}");
            }
        }
    }
}
