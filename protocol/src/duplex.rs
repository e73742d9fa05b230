use futures::{Stream, StreamExt};
use steelwool_model::{Error, Result};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::BoxStream;

/// How many messages may wait to be sent on one stream.
const CAPACITY: usize = 1024;

/// One end of a two-way stream.
pub struct Duplex<In, Out> {
    /// In order, with none left out: it ends after its first error.
    pub incoming: BoxStream<Result<In>>,
    pub outgoing: Outgoing<Out>,
}

/// Dropping it ends the stream, after what was sent. Sending fails once the stream has broken.
///
/// Messages are boxed, since a queue takes room for 32 at a time and a leader has one for every node and application.
pub struct Outgoing<T>(mpsc::Sender<Box<T>>);

impl<T> Outgoing<T> {
    pub async fn send(&self, message: T) -> Result<()> {
        self.0.send(Box::new(message)).await.map_err(|_| Error::unavailable("the stream has ended"))
    }

    /// Fails also if the stream is backed up.
    pub fn try_send(&self, message: T) -> Result<()> {
        self.0
            .try_send(Box::new(message))
            .map_err(|_| Error::unavailable("the stream has ended or is backed up"))
    }

    pub async fn closed(&self) {
        self.0.closed().await;
    }
}

impl<In: Send + 'static, Out: Send + 'static> Duplex<In, Out> {
    /// Two ends that are joined in memory.
    pub fn pair() -> (Self, Duplex<Out, In>) {
        let (outgoing, sent) = queue();
        let (theirs, received) = queue();
        let incoming = received.map(Ok).boxed();
        (Self { incoming, outgoing }, Duplex { incoming: sent.map(Ok).boxed(), outgoing: theirs })
    }
}

pub(crate) fn queue<T>() -> (Outgoing<T>, impl Stream<Item = T>) {
    let (sender, receiver) = mpsc::channel(CAPACITY);
    (Outgoing(sender), ReceiverStream::new(receiver).map(|message| *message))
}
