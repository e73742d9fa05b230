//! The bytes of a connection. A frame is a 4-byte big-endian length and then protobuf messages, each behind
//! its length as a varint.

use std::fmt::Display;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use steelwool_model::{Error, Result, abridge};

use super::exceptions::Exception;
use super::messages::reply_header::{Detail, Status};
use super::messages::request_header::{Encoding, Operation};
use super::messages::{Context, Method, ReplyHeader, RequestHeader, Sasl};

pub(crate) const VERSION: u8 = 9;

/// The call ids of frames that are not calls.
pub(crate) const NO_CALL: i32 = -1;
pub(crate) const CONTEXT: i32 = -3;
pub(crate) const PING: i32 = -4;
pub(crate) const SASL: i32 = -33;

const MAX_NAME_BYTES: usize = 256;
pub(super) const MAX_ERROR_BYTES: usize = 4096;

/// A frame from a client.
#[derive(Debug, PartialEq)]
pub(crate) enum Frame {
    Sasl(Sasl),
    Context(Context),
    Ping,
    Call(Call),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) id: i32,
    pub(crate) method: Method,
    pub(crate) request: Bytes,
}

impl Frame {
    /// `body` is what follows the frame's length.
    pub(crate) fn parse(mut body: Bytes) -> Result<Self> {
        let header: RequestHeader = take_message(&mut body)?;
        let frame = match header.call_id {
            SASL => Self::Sasl(take_message(&mut body)?),
            CONTEXT => Self::Context(take_message(&mut body)?),
            PING => Self::Ping,
            id @ ..0 => return Err(malformed(format_args!("has the unknown call id {id}"))),
            id => {
                if header.rpc_kind() != Encoding::ProtocolBuffer || header.rpc_op() != Operation::FinalPacket
                {
                    return Err(malformed("is not a whole call in protobuf"));
                }
                let method: Method = take_message(&mut body)?;
                if method.method_name.len().max(method.declaring_class_protocol_name.len()) > MAX_NAME_BYTES {
                    return Err(malformed("has an overlong method or protocol name"));
                }
                Self::Call(Call { id, method, request: take_part(&mut body)? })
            }
        };
        if !body.is_empty() {
            return Err(malformed("goes on after its last message"));
        }
        Ok(frame)
    }
}

pub(super) fn take_part(body: &mut Bytes) -> Result<Bytes> {
    let length = prost::decode_length_delimiter(&mut *body).ok().filter(|length| *length <= body.remaining());
    Ok(body.split_to(length.ok_or_else(|| malformed("ends in the middle of a message"))?))
}

pub(super) fn take_message<M: Message + Default>(body: &mut Bytes) -> Result<M> {
    M::decode(take_part(body)?).map_err(|_| malformed("holds a message that does not parse"))
}

pub(super) fn malformed(problem: impl Display) -> Error {
    Error::invalid(format!("a frame {problem}; connect with a Hadoop client, version 2.2 or later"))
}

/// A frame of these encoded messages.
pub(crate) fn encode(messages: &[&[u8]]) -> Vec<u8> {
    let length: usize =
        messages.iter().map(|part| prost::length_delimiter_len(part.len()) + part.len()).sum();
    let mut frame = Vec::with_capacity(4 + length);
    frame.put_u32(u32::try_from(length).unwrap_or(u32::MAX));
    for message in messages {
        prost::encoding::encode_varint(message.len() as u64, &mut frame);
        frame.put_slice(message);
    }
    frame
}

fn header(call: i32, status: Status) -> ReplyHeader {
    ReplyHeader {
        call_id: call.cast_unsigned(),
        status: status.into(),
        server_ipc_version_num: Some(VERSION.into()),
        ..ReplyHeader::default()
    }
}

pub(super) fn success(call: i32, reply: &[u8]) -> Vec<u8> {
    encode(&[&header(call, Status::Success).encode_to_vec(), reply])
}

/// Fails one call.
pub(super) fn error(call: i32, exception: &Exception) -> Vec<u8> {
    failure(header(call, Status::Error), Detail::ErrorApplication, exception)
}

/// Fails every call that waits on the connection, and a SASL exchange, whichever call it names.
pub(super) fn fatal(call: i32, detail: Detail, exception: &Exception) -> Vec<u8> {
    failure(header(call, Status::Fatal), detail, exception)
}

fn failure(header: ReplyHeader, detail: Detail, exception: &Exception) -> Vec<u8> {
    let header = ReplyHeader {
        exception_class_name: Some(exception.class.to_owned()),
        error_msg: Some(abridge(&exception.message, MAX_ERROR_BYTES)),
        error_detail: Some(detail.into()),
        ..header
    };
    encode(&[&header.encode_to_vec()])
}

/// A fatal error as clients before version 9 read it: a call id, a status and two strings, with no frame.
pub(super) fn fatal_for_old_client(exception: &Exception) -> Vec<u8> {
    const FATAL: i32 = -1;
    let mut bytes = Vec::new();
    bytes.put_i32(NO_CALL);
    bytes.put_i32(FATAL);
    for text in [exception.class, &exception.message] {
        bytes.put_u32(text.len() as u32);
        bytes.put_slice(text.as_bytes());
    }
    bytes
}
