//! From a connection's first byte until the server knows who calls.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use prost::Message;
use steelwool_model::Token;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::{CallError, Identity, header, random, replies};
use crate::ipc::frame::{self, CONTEXT, SASL, VERSION};
use crate::ipc::handshake::{TOKEN, WITH_SASL, WITHOUT_SASL};
use crate::ipc::messages::sasl::{Auth, State};
use crate::ipc::messages::{Context, Sasl, context};
use crate::ipc::{PREAMBLE, sasl};

type Reader = BufReader<OwnedReadHalf>;

pub(super) async fn run(
    reader: &mut Reader,
    writer: &mut OwnedWriteHalf,
    client: &Bytes,
    protocol: &str,
    who: &Identity,
) -> Result<(), CallError> {
    let preamble = |authentication| [&PREAMBLE[..], &[VERSION, 0, authentication]].concat();
    let user_info = match who {
        Identity::User(user) => {
            writer.write_all(&preamble(WITHOUT_SASL)).await?;
            Some(context::User { effective_user: Some(user.to_string()), real_user: None })
        }
        Identity::Holder(token) => {
            writer.write_all(&preamble(WITH_SASL)).await?;
            authenticate(reader, writer, client, token).await?;
            None
        }
    };
    let context = Context { user_info, protocol: Some(protocol.to_owned()) };
    Ok(writer.write_all(&frame::encode(&[&header(client, CONTEXT), &context.encode_to_vec()])).await?)
}

/// It never falls back to a user name, since the server would then have proved nothing.
async fn authenticate(
    reader: &mut Reader,
    writer: &mut OwnedWriteHalf,
    client: &Bytes,
    token: &Token,
) -> Result<(), CallError> {
    let odd = |problem: &str| CallError::Unintelligible(format!("the server {problem}"));
    let mut exchange = async |state: State, token, auths| {
        let step = Sasl { state: state.into(), token, auths }.encode_to_vec();
        writer.write_all(&frame::encode(&[&header(client, SASL), &step])).await?;
        Sasl::decode(replies::read(reader).await?.1?).map_err(|_| odd("does not speak SASL"))
    };

    let offers = exchange(State::Negotiate, None, Vec::new()).await?.auths;
    let offer = offers.into_iter().find(|auth| auth.method == TOKEN && auth.mechanism == sasl::MECHANISM);
    let offer = offer.ok_or_else(|| odd("takes no tokens"))?;
    let response = sasl::Response::to(offer.challenge(), token, BASE64_STANDARD.encode(random()?))
        .ok_or_else(|| odd("sent a challenge that cannot be met without encryption, or not at all"))?;

    let choice = vec![Auth { challenge: None, ..offer }];
    let last = exchange(State::Initiate, Some(response.to_string().into()), choice).await?;
    let is_proved = last.token().ct_eq(response.proof(&token.password).as_bytes()).into();
    match (last.state(), is_proved) {
        (State::Success, true) => Ok(()),
        _ => Err(odd("does not know the token's password")),
    }
}
