//! Words the driver's errors, and tells those that may pass from those that somebody must mend.

use std::error::Error as _;
use std::io;

use flock_core::BoxError;
use tokio_postgres::error::SqlState;

/// The classes of SQLSTATE for a refused login, a missing database or schema, and a missing right or table.
const LASTING_CLASSES: [&str; 4] = ["28", "3D", "3F", "42"];

/// An error that may pass by itself, such as that of a server which is starting or full.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Transient(String);

/// Gives a [`Transient`] where waiting may help.
pub(super) fn explained(error: tokio_postgres::Error) -> BoxError {
    classified(&error, message(&error))
}

/// For a connection that was tried both with and without TLS.
pub(super) fn explained_both(first: &tokio_postgres::Error, second: &tokio_postgres::Error) -> BoxError {
    let (text, second_text) = (message(first), message(second));
    classified(second, if text == second_text { text } else { format!("{text}; then {second_text}") })
}

/// Whether the server might take the same login with TLS if this was without, or the other way round.
pub(super) fn depends_on_tls(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) || tls_error(error).is_some()
}

/// The driver's own text is only "db error", and the server's details may quote a row.
fn message(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn classified(error: &tokio_postgres::Error, message: String) -> BoxError {
    let is_lasting = match (error.code(), error.source()) {
        (Some(state), _) => LASTING_CLASSES.iter().any(|class| state.code().starts_with(class)),
        (None, Some(cause)) if cause.is::<io::Error>() => {
            matches!(tls_error(error), Some(rustls::Error::InvalidCertificate(_)))
        }
        // The driver has a complaint of its own, such as a missing password or a server without TLS.
        (None, Some(_)) => true,
        (None, None) => false,
    };
    if is_lasting { message.into() } else { Transient(message).into() }
}

fn tls_error(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    error.source()?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
}
