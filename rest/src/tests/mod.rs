mod changes;
mod labels;
mod memory;

mod queues;
mod reads;
mod scheduler;
mod submission;
mod world;
