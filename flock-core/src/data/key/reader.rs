//! Reads any `Serialize` into a [`Part`].
//!
//! Serde does not say that a sequence is a set or that a string is an instant, but each value comes with its Rust type.
//! Its name is all there is to go by, since a key may be of a crate that Flock does not depend on.

use std::any::type_name;
use std::fmt::Display;

use serde::Serialize;
use serde::ser::{self, Error as _};
use serde_json::{Error, Result};

use super::part::{Order, Part};
use super::spelling;

impl Part {
    pub(super) fn of<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        value.serialize(Reader(TypeName::of::<T>()))
    }
}

/// The path of a type, without its parameters and the pointers around it.
#[derive(Clone, Copy)]
struct TypeName(&'static str);

impl TypeName {
    fn of<T: ?Sized>() -> Self {
        const AROUND: [&str; 8] = [
            "&",
            "mut ",
            "<",
            "'_, ",
            "alloc::boxed::Box<",
            "alloc::rc::Rc<",
            "alloc::sync::Arc<",
            "alloc::borrow::Cow<",
        ];
        let mut name = type_name::<T>();
        while let Some(inner) = AROUND.iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
            name = inner;
        }
        Self(name.split(['<', '>']).next().unwrap_or(name))
    }

    fn last(self) -> &'static str {
        self.0.rsplit("::").next().unwrap_or(self.0)
    }

    /// How equal values of the type are brought to one text, if they may have several.
    fn spelling(self) -> Option<fn(&str) -> Option<String>> {
        match (self.0.split_once("::")?.0, self.last()) {
            ("jiff", "Zoned") => Some(spelling::instant),
            // `DateTime`, or the formatter that it serialises through.
            ("chrono", _) if self.0.starts_with("chrono::datetime::") => Some(spelling::instant),
            ("rust_decimal", "Decimal") | ("bigdecimal", "BigDecimal") => Some(spelling::decimal),
            ("std", "Path" | "PathBuf") => Some(spelling::path),
            _ => None,
        }
    }
}

/// With the type of the value that it reads.
struct Reader(TypeName);

impl Reader {
    fn text(text: String, type_name: TypeName) -> Part {
        Part::Text(type_name.spelling().and_then(|spell| spell(&text)).unwrap_or(text))
    }

    fn float(value: f64, json: String) -> Result<Part> {
        if value.is_nan() {
            return Err(Error::custom("it has a NaN, which equals nothing"));
        }
        // JSON has null for both infinities.
        let digits = match value {
            0.0 => "0.0".to_owned(),
            f64::INFINITY | f64::NEG_INFINITY => value.to_string(),
            _ => json,
        };
        Ok(Part::Number(digits))
    }
}

macro_rules! integers {
    ($($method:ident($ty:ty))*) => {$(
        fn $method(self, value: $ty) -> Result<Part> {
            Ok(Part::Number(value.to_string()))
        }
    )*};
}

impl ser::Serializer for Reader {
    type Ok = Part;
    type Error = Error;
    type SerializeSeq = Members;
    type SerializeTuple = Members;
    type SerializeTupleStruct = Members;
    type SerializeTupleVariant = Members;
    type SerializeMap = Entries;
    type SerializeStruct = Fields;
    type SerializeStructVariant = Fields;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }

    fn serialize_bool(self, value: bool) -> Result<Part> {
        Ok(Part::Bool(value))
    }

    fn serialize_f32(self, value: f32) -> Result<Part> {
        Self::float(value.into(), serde_json::to_string(&value)?)
    }

    fn serialize_f64(self, value: f64) -> Result<Part> {
        Self::float(value, serde_json::to_string(&value)?)
    }

    fn serialize_char(self, value: char) -> Result<Part> {
        Ok(Part::Text(value.into()))
    }

    fn serialize_str(self, value: &str) -> Result<Part> {
        Ok(Self::text(value.to_owned(), self.0))
    }

    /// `T` shows through a `#[serde(transparent)]`.
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<Part> {
        let type_name = if self.0.spelling().is_some() { self.0 } else { TypeName::of::<T>() };
        Ok(Self::text(value.to_string(), type_name))
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<Part> {
        self.collect_seq(value)
    }

    fn serialize_none(self) -> Result<Part> {
        Ok(Part::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Part> {
        Ok(Part::Some(Box::new(Part::of(value)?)))
    }

    fn serialize_unit(self) -> Result<Part> {
        Ok(Part::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Part> {
        Ok(Part::Null)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<Part> {
        Ok(Part::Variant(variant))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<Part> {
        Part::of(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Part> {
        Ok(within(Some(variant), Part::of(value)?))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<Part> {
        let name = TypeName::of::<I>();
        let is_set = matches!(name.last(), "HashSet" | "IndexSet") || name.0.starts_with("std::collections::hash::");
        let items = items.into_iter().map(|item| Part::of(&item)).collect::<Result<_>>()?;
        Ok(Part::List(items, if is_set { Order::Sorted } else { Order::RestoredInput }))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Members> {
        Ok(Members::default())
    }

    fn serialize_tuple(self, _: usize) -> Result<Members> {
        Ok(Members::default())
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Members> {
        Ok(Members::default())
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, variant: &'static str, _: usize) -> Result<Members> {
        Ok(Members { variant: Some(variant), members: Vec::new() })
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(self, entries: I) -> Result<Part> {
        let order = if TypeName::of::<I>().last() == "BTreeMap" { Order::RestoredInput } else { Order::Sorted };
        let entries = entries.into_iter().map(|(name, value)| Ok((Part::of(&name)?, Part::of(&value)?)));
        Ok(Part::Map(entries.collect::<Result<_>>()?, order))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Entries> {
        Ok(Entries { entries: Vec::new(), order: Order::RestoredInput })
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Fields> {
        Ok(Fields { variant: None, fields: Vec::new() })
    }

    fn serialize_struct_variant(self, _: &'static str, _: u32, variant: &'static str, _: usize) -> Result<Fields> {
        Ok(Fields { variant: Some(variant), fields: Vec::new() })
    }
}

fn within(variant: Option<&'static str>, content: Part) -> Part {
    match variant {
        Some(variant) => Part::Fields(vec![(variant, content)]),
        None => content,
    }
}

#[derive(Default)]
struct Members {
    variant: Option<&'static str>,
    members: Vec<Part>,
}

macro_rules! members {
    ($($trait:ident::$method:ident => $whole:expr;)*) => {$(
        impl ser::$trait for Members {
            type Ok = Part;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.members.push(Part::of(value)?);
                Ok(())
            }

            fn end(self) -> Result<Part> {
                Ok(within(self.variant, $whole(self.members)))
            }
        }
    )*};
}

members! {
    SerializeSeq::serialize_element => |items| Part::List(items, Order::RestoredInput);
    SerializeTuple::serialize_element => Part::Tuple;
    SerializeTupleStruct::serialize_field => Part::Tuple;
    SerializeTupleVariant::serialize_field => Part::Tuple;
}

struct Fields {
    variant: Option<&'static str>,
    fields: Vec<(&'static str, Part)>,
}

macro_rules! fields {
    ($($trait:ident)*) => {$(
        impl ser::$trait for Fields {
            type Ok = Part;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
                self.fields.push((name, Part::of(value)?));
                Ok(())
            }

            fn end(self) -> Result<Part> {
                Ok(within(self.variant, Part::Fields(self.fields)))
            }
        }
    )*};
}

fields!(SerializeStruct SerializeStructVariant);

struct Entries {
    entries: Vec<(Part, Part)>,
    order: Order,
}

impl ser::SerializeMap for Entries {
    type Ok = Part;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, name: &T) -> Result<()> {
        // A struct with `#[serde(flatten)]` is a map too. Its own names are `str`s, and come in one order.
        if TypeName::of::<T>().0 != "str" {
            self.order = Order::Sorted;
        }
        self.entries.push((Part::of(name)?, Part::Null));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let (_, place) = self.entries.last_mut().ok_or_else(|| Error::custom("a map has a value without a key"))?;
        *place = Part::of(value)?;
        Ok(())
    }

    fn end(self) -> Result<Part> {
        Ok(Part::Map(self.entries, self.order))
    }
}
