//! Real Routers over gRPC and real stores, in front of scripted subclusters and nodes.

// Clippy allows these in tests, but not in their helpers.
#![allow(clippy::unwrap_used, clippy::panic)]

mod access;
mod applications;
mod figures;
mod harness;
mod interventions;
mod lists;
mod logs;
mod masters;
mod measurements;
mod moves;
mod node;
mod ports;
mod queues;
mod store;
mod subcluster;
mod waits;
