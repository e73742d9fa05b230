//! YARN's protocols over Hadoop IPC, spoken in the same way to Steelwool and to Hadoop.

mod applications;
mod link;
pub(crate) mod messages;
mod session;

pub(crate) use applications::Applications;
pub(crate) use link::{Link, NOT_REGISTERED};
pub(crate) use session::Session;
