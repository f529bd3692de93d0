//! One question about a ticket, in each of the forms that are compared.

use flock::prelude::*;

#[flock_type]
pub(crate) struct Ticket {
    pub(crate) text: String,
}

pub(crate) mod forward {
    use super::*;

    /// Which team should handle this support ticket?
    #[decision]
    pub(crate) enum Route {
        /// Charges, invoices, payments and refunds.
        Billing,
        /// Bugs, errors and crashes in the app or on the site.
        Tech,
        /// Deliveries, tracking, and lost or damaged parcels.
        Shipping,
        /// Signing in, passwords, profiles and users.
        Account,
    }

    #[agent(consumes(Ticket), decides(Route))]
    pub(crate) struct Triage;
}

pub(crate) mod reversed {
    use super::*;

    /// Which team should handle this support ticket?
    #[decision]
    pub(crate) enum Route {
        /// Signing in, passwords, profiles and users.
        Account,
        /// Deliveries, tracking, and lost or damaged parcels.
        Shipping,
        /// Bugs, errors and crashes in the app or on the site.
        Tech,
        /// Charges, invoices, payments and refunds.
        Billing,
    }

    #[agent(consumes(Ticket), decides(Route))]
    pub(crate) struct Triage;
}

pub(crate) mod generated {
    use super::*;

    #[flock_type]
    pub(crate) enum Route {
        /// Charges, invoices, payments and refunds.
        Billing,
        /// Bugs, errors and crashes in the app or on the site.
        Tech,
        /// Deliveries, tracking, and lost or damaged parcels.
        Shipping,
        /// Signing in, passwords, profiles and users.
        Account,
    }

    #[flock_type]
    pub(crate) struct Routing {
        /// Which team should handle this support ticket?
        pub(crate) route: Route,
    }

    #[agent(consumes(Ticket), publishes(Routing))]
    pub(crate) struct Triage;
}
