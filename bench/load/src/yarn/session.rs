//! One attempt's calls of ApplicationMasterProtocol.

use steelwool_model::Token;
use steelwool_protocol::ipc::{CallError, Identity};

use super::Link;
use super::messages::{Allocate, Allocation, Finish, Register};

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
const SUCCEEDED: i32 = 1;

pub(crate) struct Session {
    link: Link,
    response_id: i32,
}

impl Session {
    pub(crate) fn new(schedulers: Vec<String>, token: Token) -> Self {
        Self { link: Link::new(schedulers, PROTOCOL, Identity::Holder(token)), response_id: 0 }
    }

    pub(crate) async fn register(&mut self) -> Result<(), CallError> {
        self.response_id = 0;
        self.link.call("registerApplicationMaster", &Register { host: "localhost".to_owned() }).await
    }

    pub(crate) async fn allocate(&mut self, request: Allocate) -> Result<Allocation, CallError> {
        let request = Allocate { response_id: self.response_id, ..request };
        let reply: Allocation = self.link.call("allocate", &request).await?;
        self.response_id = reply.response_id;
        Ok(reply)
    }

    pub(crate) async fn finish(self) -> Result<(), CallError> {
        self.link.call("finishApplicationMaster", &Finish { status: SUCCEEDED }).await
    }

    /// The next call connects again.
    pub(crate) fn hang_up(&mut self) {
        self.link.hang_up();
    }
}
