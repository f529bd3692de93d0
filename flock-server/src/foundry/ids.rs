//! The platform's ids: a prefix, a partition of 18 characters, and 32 that are random.

use sha2::{Digest, Sha256};

use super::fault::Fault;

/// Begins the random part of the id of a message that Flock made.
const MARK: &str = "Flk1";

pub(super) fn random_hex(digits: usize) -> String {
    let random = std::iter::repeat_with(|| uuid::Uuid::new_v4().simple().to_string());
    digest(&[&random.take(2).collect::<String>()])[..digits].to_owned()
}

pub(super) fn digest(parts: &[&str]) -> String {
    hex::encode(Sha256::digest(parts.join(":")))
}

pub(super) fn partition(id: &str) -> Option<String> {
    match id.split_once('_')?.1 {
        body if !body.bytes().all(|byte| byte.is_ascii_alphanumeric()) => None,
        body if body.len() == 50 => Some(body[..18].to_owned()),
        body if body.len() == 48 => Some(format!("{}00", &body[32..])),
        _ => None,
    }
}

pub(super) fn check(id: &str, param: &str) -> Result<(), Fault> {
    let is_valid = id.starts_with("caresp_") && partition(id).is_some();
    if is_valid { Ok(()) } else { Err(Fault::new("invalid_parameters", "Malformed identifier.", Some(param))) }
}

pub(super) fn response(beside: Option<&str>) -> String {
    format!("caresp_{}{}", beside.and_then(partition).unwrap_or_else(|| random_hex(16) + "00"), random_hex(32))
}

/// It ends in a digest of its user, since the platform lists the items of a conversation whoever they belong to.
pub(super) fn message(response: &str, user: &str) -> String {
    let start = format!("msg_{}{MARK}{}", partition(response).unwrap_or_default(), random_hex(14));
    format!("{start}{}", &digest(&[&start, user])[..14])
}

/// An item that Flock did not make was put there through the platform, which has checked who may read it.
pub(super) fn is_of_another_user(item: &str, user: &str) -> bool {
    let is_ours = item.get(22..26) == Some(MARK);
    is_ours && item.split_at_checked(40).is_none_or(|(start, end)| digest(&[start, user])[..14] != *end)
}
