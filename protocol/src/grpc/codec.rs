use std::marker::PhantomData;

use bytes::Buf;
use prost::Message;
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder, EncodeBuf, Encoder};

use super::status;
use crate::wire;

/// prost's codec, except that bytes which do not parse are the sender's fault. The stock one reports them as
/// it does a broken connection, which callers would retry.
pub(crate) struct Codec<Out, In>(PhantomData<(Out, In)>);

pub(crate) struct Writer<Out>(PhantomData<Out>);

pub(crate) struct Parser<In>(PhantomData<In>);

impl<Out, In> Default for Codec<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + 'static, In: Message + Default + 'static> tonic::codec::Codec for Codec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Writer<Out>;
    type Decoder = Parser<In>;

    fn encoder(&mut self) -> Self::Encoder {
        Writer(PhantomData)
    }

    fn decoder(&mut self) -> Self::Decoder {
        Parser(PhantomData)
    }
}

/// They start small, since a leader has two for every node and application.
fn buffers() -> BufferSettings {
    BufferSettings::new(128, 32 * 1024)
}

impl<Out: Message> Encoder for Writer<Out> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.reserve(message.encoded_len());
        message.encode_raw(buffer);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        buffers()
    }
}

impl<In: Message + Default> Decoder for Parser<In> {
    type Item = In;
    type Error = Status;

    fn buffer_settings(&self) -> BufferSettings {
        buffers()
    }

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        // From a slice, so that bytes fields are copied: a token that is kept must not keep the whole
        // receive buffer alive.
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        In::decode(&bytes[..]).map(Some).map_err(|cause| status::from_error(wire::unparsable(cause)))
    }
}
