//! A serializer that writes nothing, and refuses what JSON cannot hold.

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

use super::validate::{Checked, Violation};

/// serde_json reads 128 levels. The rest is left for the envelopes that stores and servers put around a value.
const MAX_DEPTH: u32 = 100;

/// `Some` and newtypes add no level to the JSON, but do add frames to the stack.
const MAX_WRAPPERS: u16 = 1000;

/// How much of a map's key a path shows.
const MAX_KEY_CHARS: usize = 60;

/// A position in the value.
#[derive(Clone, Copy)]
pub(super) struct Walker {
    depth: u32,
    wrappers: u16,
    is_key: bool,
}

impl Walker {
    pub(super) const ROOT: Self = Self { depth: 0, wrappers: 0, is_key: false };

    /// Passes what may be a value and not a key.
    #[inline]
    fn value(self) -> Checked {
        require(!self.is_key, "must have keys that are strings, numbers or plain enum variants")
    }

    #[inline]
    fn integer(self, fits: bool) -> Checked {
        require(fits || self.is_key, "must fit in 64 bits")
    }

    /// Enters an array or object. The content of a variant lies one level further down.
    #[inline]
    fn enter(self, variant: Option<&'static str>) -> Result<Members, Violation> {
        self.value()?;
        let walker = self.deeper(1 + u32::from(variant.is_some()))?;
        Ok(Members { walker, variant: variant.unwrap_or_default(), index: 0 })
    }

    #[inline]
    fn deeper(self, levels: u32) -> Result<Self, Violation> {
        Self { depth: self.depth + levels, ..self }.within_limits()
    }

    #[inline]
    fn unwrapped(self) -> Result<Self, Violation> {
        Self { wrappers: self.wrappers + 1, ..self }.within_limits()
    }

    #[inline]
    fn within_limits(self) -> Result<Self, Violation> {
        let within = self.depth <= MAX_DEPTH && self.wrappers <= MAX_WRAPPERS;
        require(within, format_args!("must not be nested more than {MAX_DEPTH} levels deep")).map(|()| self)
    }
}

#[inline]
fn require(holds: bool, rule: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Violation::new(rule)) }
}

macro_rules! always_valid {
    ($($method:ident($value:ty))*) => {$(
        #[inline]
        fn $method(self, _: $value) -> Checked {
            Ok(())
        }
    )*};
}

impl Serializer for Walker {
    type Ok = ();
    type Error = Violation;
    type SerializeSeq = Members;
    type SerializeTuple = Members;
    type SerializeTupleStruct = Members;
    type SerializeTupleVariant = Members;
    type SerializeMap = Members;
    type SerializeStruct = Members;
    type SerializeStructVariant = Members;

    always_valid! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    fn serialize_i128(self, value: i128) -> Checked {
        self.integer(i64::try_from(value).is_ok() || u64::try_from(value).is_ok())
    }

    fn serialize_u128(self, value: u128) -> Checked {
        self.integer(u64::try_from(value).is_ok())
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Checked {
        self.serialize_f64(value.into())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Checked {
        require(value.is_finite(), "must be a finite number")
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Checked {
        Ok(())
    }

    fn serialize_bytes(self, _: &[u8]) -> Checked {
        self.enter(None).map(drop)
    }

    #[inline]
    fn serialize_none(self) -> Checked {
        self.value()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Checked {
        self.value()?;
        value.serialize(self.unwrapped()?)
    }

    fn serialize_unit(self) -> Checked {
        self.value()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Checked {
        self.value()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, _: &'static str) -> Checked {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Checked {
        value.serialize(self.unwrapped()?)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, variant: &'static str, value: &T) -> Checked
    where
        T: Serialize + ?Sized,
    {
        self.enter(None)?.field(variant, value)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Members, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Members, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Members, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Members, Violation> {
        self.enter(Some(variant))
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Members, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Members, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_struct_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Members, Violation> {
        self.enter(Some(variant))
    }
}

/// The inside of an array or object.
pub(super) struct Members {
    walker: Walker,
    /// Empty outside an enum.
    variant: &'static str,
    index: usize,
}

impl Members {
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Checked {
        let index = self.index;
        self.index += 1;
        value.serialize(self.walker).map_err(|broken| broken.in_item(index).in_field(self.variant))
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Checked {
        value.serialize(self.walker).map_err(|broken| broken.in_field(name).in_field(self.variant))
    }
}

macro_rules! members {
    ($($trait:ident::$method:ident($($name:ident)?) => $walk:ident,)*) => {$(
        impl ser::$trait for Members {
            type Ok = ();
            type Error = Violation;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Checked {
                self.$walk($($name,)? value)
            }

            #[inline]
            fn end(self) -> Checked {
                Ok(())
            }
        }
    )*};
}

members! {
    SerializeSeq::serialize_element() => item,
    SerializeTuple::serialize_element() => item,
    SerializeTupleStruct::serialize_field() => item,
    SerializeTupleVariant::serialize_field() => item,
    SerializeStruct::serialize_field(name) => field,
    SerializeStructVariant::serialize_field(name) => field,
}

impl ser::SerializeMap for Members {
    type Ok = ();
    type Error = Violation;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Checked {
        key.serialize(Walker { is_key: true, ..self.walker })
    }

    /// The key has gone by, so the path shows the entry's position.
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Checked {
        self.item(value)
    }

    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(&mut self, key: &K, value: &V) -> Checked {
        self.serialize_key(key)?;
        value.serialize(self.walker).map_err(|broken| broken.in_field(&key_text(serde_json::to_value(key))))
    }

    #[inline]
    fn end(self) -> Checked {
        Ok(())
    }
}

#[cold]
fn key_text(key: serde_json::Result<serde_json::Value>) -> String {
    match key {
        Ok(serde_json::Value::String(text)) => text.chars().take(MAX_KEY_CHARS).flat_map(char::escape_debug).collect(),
        Ok(number) => number.to_string(),
        Err(_) => "?".to_owned(),
    }
}
