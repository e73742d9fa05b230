//! A client that says what Hadoop's does, one frame at a time.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use prost::Message;
use steelwool_model::{Result, Secret, Token};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fuzzing::encode;
use crate::ipc::frame::{Call, Frame};
use crate::ipc::messages::reply_header::Status;
use crate::ipc::messages::sasl::{Auth, State};
use crate::ipc::messages::{Context, Method, ReplyHeader, Sasl, context};
use crate::ipc::methods::Protocol;
use crate::ipc::sasl::Response;
use crate::tests::grpc::mock::Mock;
use crate::tests::grpc::soon;

pub(super) const WITHOUT_SASL: &[u8] = b"hrpc\x09\x00\x00";
pub(super) const WITH_SASL: &[u8] = b"hrpc\x09\x00\xdf";

pub(super) struct Client(pub(super) TcpStream);

#[derive(Debug)]
pub(super) struct Reply {
    pub(super) header: ReplyHeader,
    body: Bytes,
}

pub(super) fn call(id: i32, protocol: &str, method: &str, request: impl Message) -> Frame {
    let method = Method {
        method_name: method.into(),
        declaring_class_protocol_name: protocol.into(),
        client_protocol_version: 1,
    };
    Frame::Call(Call { id, method, request: request.encode_to_vec().into() })
}

/// An answer to the challenge, laid out as Java's.
pub(super) fn digest_response(token: &Token, nonce: &str) -> String {
    let user = BASE64_STANDARD.encode(&token.identifier);
    let unsigned = format!(
        r#"charset=utf-8,username="{user}",realm="default",nonce="{nonce}",nc=00000001,cnonce="a+/=",digest-uri="/default",maxbuf=65536,qop=auth,response="#
    );
    let parsed = Response::parse(unsigned.as_bytes(), nonce).unwrap();
    unsigned + &parsed.expected_digest(&token.password, "AUTHENTICATE")
}

impl Client {
    pub(super) async fn open(address: SocketAddr, first: &[u8]) -> Self {
        let mut client = Self(TcpStream::connect(address).await.unwrap());
        client.0.set_nodelay(true).unwrap();
        client.write(first).await;
        client
    }

    pub(super) async fn user(address: SocketAddr, name: &str) -> Self {
        let mut client = Self::open(address, WITHOUT_SASL).await;
        client.introduce(Some(name), None).await;
        client
    }

    pub(super) async fn holder(address: SocketAddr, mock: &mut Mock, token: &Token) -> Self {
        let (mut client, reply) = Self::show(address, mock, token, Ok(token.password.clone())).await;
        let last: Sasl = reply.message();
        assert_eq!(last.state(), State::Success);
        assert!(last.token().starts_with(b"rspauth="));
        client.introduce(None, None).await;
        client
    }

    /// Shows a token to a server whose handler says that it has this `password`.
    pub(super) async fn show(
        address: SocketAddr,
        mock: &mut Mock,
        token: &Token,
        password: Result<Secret>,
    ) -> (Self, Reply) {
        let mut client = Self::claim(address, token).await;
        assert_eq!(mock.answer::<Bytes, _>("password", password).await, token.identifier);
        let reply = client.reply().await;
        (client, reply)
    }

    /// Goes as far as answering the challenge.
    pub(super) async fn claim(address: SocketAddr, token: &Token) -> Self {
        let (mut client, [offer, _]) = Self::negotiate(address).await;
        let response = digest_response(token, &nonce(&offer));
        client.choose(offer, Some(response)).await;
        client
    }

    pub(super) async fn negotiate(address: SocketAddr) -> (Self, [Auth; 2]) {
        let mut client = Self::open(address, WITH_SASL).await;
        client.send(&Frame::Sasl(Sasl { state: State::Negotiate.into(), ..Sasl::default() })).await;
        let reply = client.reply().await;
        assert_eq!(reply.header.call_id, 4_294_967_263);
        (client, reply.message::<Sasl>().auths.try_into().unwrap())
    }

    pub(super) async fn choose(&mut self, offer: Auth, response: Option<String>) {
        let step =
            Sasl { state: State::Initiate.into(), token: response.map(Bytes::from), auths: vec![offer] };
        self.send(&Frame::Sasl(step)).await;
    }

    pub(super) async fn introduce(&mut self, effective: Option<&str>, real: Option<&str>) {
        let user =
            context::User { effective_user: effective.map(Into::into), real_user: real.map(Into::into) };
        self.send(&Frame::Context(Context { user_info: Some(user), protocol: None })).await;
    }

    pub(super) async fn call(&mut self, id: i32, protocol: Protocol, method: &str, request: impl Message) {
        self.send(&call(id, protocol.name(), method, request)).await;
    }

    pub(super) async fn send(&mut self, frame: &Frame) {
        self.write(&encode(frame)).await;
    }

    pub(super) async fn write(&mut self, bytes: &[u8]) {
        soon(self.0.write_all(bytes)).await.unwrap();
    }

    pub(super) async fn reply(&mut self) -> Reply {
        let mut frame = vec![0; soon(self.0.read_u32()).await.unwrap() as usize];
        soon(self.0.read_exact(&mut frame)).await.unwrap();
        let mut body = Bytes::from(frame);
        Reply { header: ReplyHeader::decode_length_delimited(&mut body).unwrap(), body }
    }

    /// All that comes before the server closes the connection, which it must do without a reset.
    pub(super) async fn rest(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        soon(self.0.read_to_end(&mut rest)).await.unwrap();
        rest
    }

    /// Expects a fatal error and then the end of the connection.
    pub(super) async fn refused(mut self, class: &str, mention: &str) {
        self.reply().await.assert_failed(Status::Fatal, class, mention);
        assert_eq!(self.rest().await, b"");
    }
}

pub(super) fn nonce(offer: &Auth) -> String {
    let challenge = str::from_utf8(offer.challenge()).unwrap();
    challenge.split_once("nonce=\"").unwrap().1.split_once('"').unwrap().0.to_owned()
}

impl Reply {
    #[track_caller]
    pub(super) fn message<M: Message + Default>(self) -> M {
        assert_eq!(self.header.status(), Status::Success, "{self:?}");
        M::decode_length_delimited(self.body).unwrap()
    }

    /// `class` is without its package.
    #[track_caller]
    pub(super) fn assert_failed(&self, status: Status, class: &str, mention: &str) {
        let found = self.header.exception_class_name().rsplit('.').next().unwrap();
        assert_eq!((self.header.status(), found), (status, class), "{self:?}");
        assert!(self.header.error_msg().contains(mention) && self.body.is_empty(), "{self:?}");
    }
}
