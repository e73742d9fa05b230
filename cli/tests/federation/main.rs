//! Whole federations of real processes, driven through the `steelwool` binary and the SDK.
#![cfg(test)]

mod harness;
mod held;

mod applications;
mod attempts;
mod bursting;
mod config;
mod daemons;
mod decommissioning;
mod deploy;
mod disasters;
mod failover;
mod federationadmin;
mod global_shares;
mod hadoop_conf;
mod health;
mod interrupts;
mod isolation;
mod jobs;
mod labels;
mod losses;
mod members;
mod moves;
mod on_call;
mod operations;
mod queue_files;
mod queues;
mod refusals;
mod restarts;
mod sdk;
mod sharing;
mod storage;
mod top;
mod up_and_down;
mod usage;
mod waiting;
mod yarn;
