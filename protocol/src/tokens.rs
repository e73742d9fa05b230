//! Signing and checking tokens and tickets. Everything here is pure, so every member of a subcluster derives
//! the same tokens and none is ever stored.
//!
//! An identifier is three bytes (format version, kind, key id) and then its claims as a protobuf message. A
//! token's password is the HMAC-SHA256 of its identifier; a ticket carries an Ed25519 signature instead.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use ring::hmac;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use steelwool_model::leg::{SignedTicket, Ticket};
use steelwool_model::{
    AttemptId, ContainerId, Error, ErrorKind, Generation, NodeId, Resources, Result, Secret,
    SubclusterNumber, Token, UserName,
};

use crate::wire::{self, Wire, internal, v1};

const VERSION: u8 = 1;
const KEY_ID: u8 = 1;

/// What an NM token says: this attempt may call this node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeClaims {
    pub attempt: AttemptId,
    pub node: NodeId,
    pub user: UserName,
}

/// What a container token says: this container may start on this node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerClaims {
    pub container: ContainerId,
    pub node: NodeId,
    pub user: UserName,
    pub size: Resources,
}

/// What can be signed. The kind is part of the signed bytes, so one cannot pass for another.
trait Claims: Wire<Self::Message> {
    type Message: Message + Default;
    const KIND: u8;
    const NAME: &str;

    fn identifier(self) -> Bytes {
        let (header, claims) = ([VERSION, Self::KIND, KEY_ID], self.to_wire());
        let mut identifier = Vec::with_capacity(header.len() + claims.encoded_len());
        identifier.extend(header);
        claims.encode_raw(&mut identifier);
        identifier.into()
    }

    /// Reads the claims without checking who made them.
    fn parse(identifier: &[u8]) -> Result<Self> {
        const DAMAGED: &str = "is damaged; pass it on as it was given";
        let Some((&[version, kind, key], claims)) = identifier.split_first_chunk() else {
            return Err(Self::refusal(DAMAGED));
        };
        if version != VERSION {
            return Err(Self::refusal(format_args!(
                "has format version {version}, but this build knows only version {VERSION}; run a newer Steelwool"
            )));
        }
        if kind != Self::KIND {
            return Err(Self::refusal(
                "is a token of another kind; pass the one that was given for this call",
            ));
        }
        if key != KEY_ID {
            return Err(Self::refusal(format_args!("names the unknown key {key}; get a fresh one")));
        }
        wire::decode::<Self::Message, _>(claims).map_err(|_| Self::refusal(DAMAGED))
    }

    fn refusal(problem: impl fmt::Display) -> Error {
        Error::new(ErrorKind::InvalidToken, format!("the {} {problem}", Self::NAME))
    }
}

type MasterClaims = (AttemptId, Generation);

impl Claims for MasterClaims {
    type Message = internal::MasterClaims;
    const KIND: u8 = 1;
    const NAME: &str = "AM token";
}

impl Claims for NodeClaims {
    type Message = internal::NodeClaims;
    const KIND: u8 = 2;
    const NAME: &str = "NM token";
}

impl Claims for ContainerClaims {
    type Message = internal::ContainerClaims;
    const KIND: u8 = 3;
    const NAME: &str = "container token";
}

impl Claims for Ticket {
    type Message = internal::Ticket;
    const KIND: u8 = 4;
    const NAME: &str = "ticket";
}

fn key(bytes: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, bytes)
}

fn mac(key: &hmac::Key, data: &[u8]) -> Secret {
    Secret(Bytes::copy_from_slice(hmac::sign(key, data).as_ref()))
}

fn issue(key: &hmac::Key, claims: impl Claims) -> Token {
    let identifier = claims.identifier();
    Token { password: mac(key, &identifier), identifier }
}

fn check<C: Claims>(key: &hmac::Key, token: &Token) -> Result<C> {
    let claims = C::parse(&token.identifier)?;
    hmac::verify(key, &token.identifier, &token.password.0).map_err(|_| {
        C::refusal("was altered or issued for another server; use it as and where it was given")
    })?;
    Ok(claims)
}

/// A subcluster's master keys. They never leave its ResourceManagers.
#[derive(Clone)]
pub struct SubclusterKeys {
    masters: hmac::Key,
    nodes: hmac::Key,
    tickets: Arc<Ed25519KeyPair>,
}

impl SubclusterKeys {
    /// The length of a seed, which must be random.
    pub const SEED_BYTES: usize = 32;

    pub fn new(seed: &Secret) -> Result<Self> {
        if seed.0.len() != Self::SEED_BYTES {
            let (found, needed) = (seed.0.len(), Self::SEED_BYTES);
            return Err(Error::internal(format!(
                "the subcluster's key seed has {found} bytes, not {needed}"
            )));
        }
        let root = key(&seed.0);
        let derive = |purpose: &str| mac(&root, purpose.as_bytes()).0;
        let tickets = Ed25519KeyPair::from_seed_unchecked(&derive("steelwool tickets"))
            .map_err(|cause| Error::internal(format!("cannot derive the ticket key: {cause}")))?;
        Ok(Self {
            masters: key(&derive("steelwool masters")),
            nodes: key(&derive("steelwool nodes")),
            tickets: Arc::new(tickets),
        })
    }

    /// What other subclusters pass to [`check_ticket`].
    pub fn public_key(&self) -> Bytes {
        Bytes::copy_from_slice(self.tickets.public_key().as_ref())
    }

    pub fn master_token(&self, attempt: AttemptId, generation: Generation) -> Token {
        issue(&self.masters, (attempt, generation))
    }

    pub fn check_master_token(&self, token: &Token) -> Result<(AttemptId, Generation)> {
        check(&self.masters, token)
    }

    pub fn node_key(&self, node: &NodeId) -> NodeKey {
        NodeKey::from_secret(&mac(&self.nodes, node.as_str().as_bytes()))
    }

    pub fn sign(&self, ticket: &Ticket) -> SignedTicket {
        let ticket = ticket.clone().identifier();
        SignedTicket { signature: Bytes::copy_from_slice(self.tickets.sign(&ticket).as_ref()), ticket }
    }
}

impl fmt::Debug for SubclusterKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubclusterKeys").finish_non_exhaustive()
    }
}

/// One node's key, which is good for that node's tokens and nothing else.
#[derive(Clone)]
pub struct NodeKey {
    secret: Secret,
    key: hmac::Key,
}

impl NodeKey {
    pub fn from_secret(secret: &Secret) -> Self {
        Self { secret: secret.clone(), key: key(&secret.0) }
    }

    pub fn secret(&self) -> Secret {
        self.secret.clone()
    }

    pub fn node_token(&self, claims: &NodeClaims) -> Token {
        issue(&self.key, claims.clone())
    }

    pub fn check_node_token(&self, token: &Token) -> Result<NodeClaims> {
        check(&self.key, token)
    }

    /// The password that goes with an NM token's identifier. Only a caller that proves to know it has shown
    /// the token.
    pub fn password(&self, identifier: &[u8]) -> Result<Secret> {
        NodeClaims::parse(identifier).map(|_| mac(&self.key, identifier))
    }

    pub fn container_token(&self, claims: &ContainerClaims) -> Token {
        issue(&self.key, claims.clone())
    }

    pub fn check_container_token(&self, token: &Token) -> Result<ContainerClaims> {
        check(&self.key, token)
    }
}

impl fmt::Debug for NodeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeKey").finish_non_exhaustive()
    }
}

/// Checks that the home that a ticket names has signed it. The caller checks that it is the secondary named.
pub fn check_ticket(
    signed: &SignedTicket,
    public_key_of: impl FnOnce(SubclusterNumber) -> Option<Bytes>,
) -> Result<Ticket> {
    let ticket = Ticket::parse(&signed.ticket)?;
    let home = ticket.home;
    let public_key = public_key_of(home)
        .ok_or_else(|| Ticket::refusal(format_args!("is from subcluster {home}, which is not known here")))?;
    UnparsedPublicKey::new(&ED25519, public_key)
        .verify(&signed.ticket, &signed.signature)
        .map_err(|_| Ticket::refusal(format_args!("was altered, or not signed by subcluster {home}")))?;
    Ok(ticket)
}

/// The attempt that an AM token names, **unchecked**. A proxy finds the token to compare it with by this.
pub fn claimed_attempt(token: &Token) -> Result<AttemptId> {
    claimed_master(&token.identifier).map(|(attempt, _)| attempt)
}

/// What an AM token's identifier names, **unchecked**. A Router finds the attempt's home by this.
pub fn claimed_master(identifier: &[u8]) -> Result<(AttemptId, Generation)> {
    MasterClaims::parse(identifier)
}

/// The container that a container token names, **unchecked**. It serves to name the container in a refusal.
pub fn claimed_container(token: &Token) -> Result<ContainerId> {
    ContainerClaims::parse(&token.identifier).map(|claims| claims.container)
}

/// Compares two tokens in a time that says nothing of their passwords.
pub fn same_token(a: &Token, b: &Token) -> bool {
    // ring compares in constant time only as part of checking a MAC.
    let key = key(&a.identifier);
    let tag = hmac::sign(&key, &a.password.0);
    a.identifier == b.identifier && hmac::verify(&key, &b.password.0, tag.as_ref()).is_ok()
}

/// The contents of an ApplicationMaster's token file: one `steelwool.v1.Token` message.
pub fn encode_token_file(token: &Token) -> Vec<u8> {
    wire::write_token(token.clone(), wire::MASTER_TOKEN, "").encode_to_vec()
}

pub fn decode_token_file(contents: &[u8]) -> Result<Token> {
    let damaged = |_| Error::new(ErrorKind::InvalidToken, "the token is damaged; pass it on as it was given");
    wire::read_token(v1::Token::decode(contents).map_err(damaged)?)
}
