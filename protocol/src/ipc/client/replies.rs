//! Reading a server's frames.

use bytes::Bytes;
use steelwool_model::abridge;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::CallError;
use crate::grpc::MAX_MESSAGE_BYTES;
use crate::ipc::frame::{MAX_ERROR_BYTES, take_message, take_part};
use crate::ipc::messages::ReplyHeader;
use crate::ipc::messages::reply_header::Status;

/// A length is only a claim, so no more than this is set aside before the bytes come.
const TRUSTED_BYTES: usize = 1 << 20;

/// Gives a call's id and its outcome. The outer error is the end of the connection.
pub(super) async fn read(
    reader: &mut (impl AsyncRead + Unpin),
) -> Result<(i32, Result<Bytes, CallError>), CallError> {
    let length = reader.read_u32().await? as usize;
    if length > MAX_MESSAGE_BYTES {
        return Err(CallError::Unintelligible(format!("a reply of {length} bytes is over the limit")));
    }
    let mut body = Vec::with_capacity(length.min(TRUSTED_BYTES));
    if reader.take(length as u64).read_to_end(&mut body).await? < length {
        return Err(CallError::Disconnected("it ended in the middle of a reply".into()));
    }

    let mut body = Bytes::from(body);
    let garbled = || CallError::Unintelligible("a reply is not Hadoop IPC".into());
    let header: ReplyHeader = take_message(&mut body).map_err(|_| garbled())?;
    let exception = || CallError::Exception {
        class: abridge(header.exception_class_name(), MAX_ERROR_BYTES),
        // Hadoop sends a stack trace after the first line.
        message: abridge(header.error_msg().split("\n\tat ").next().unwrap_or_default(), MAX_ERROR_BYTES),
    };
    let outcome = match Status::try_from(header.status).map_err(|_| garbled())? {
        Status::Success => Ok(take_part(&mut body).map_err(|_| garbled())?),
        Status::Error => Err(exception()),
        Status::Fatal => return Err(exception()),
    };
    Ok((header.call_id.cast_signed(), outcome))
}
