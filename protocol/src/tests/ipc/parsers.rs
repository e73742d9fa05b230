//! Frames and DIGEST-MD5 responses.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use proptest::prelude::*;
use steelwool_model::{ErrorKind, Secret, Token};

use super::client::{call, digest_response};
use super::{damaged, noise, seeded};
use crate::fuzzing::{self, NONCE};
use crate::ipc::frame::Frame;
use crate::ipc::messages::sasl::Auth;
use crate::ipc::messages::{Context, Sasl, context};
use crate::ipc::sasl::Response;
use crate::tests::assert_refused;

/// From a Java client.
const JAVAS_NONCE: &str = "X645LaeQ7MxdZAy2/S3VY16bHUHbTBcYwaeCyHAK";
const JAVAS_PASSWORD: &str = "KEBOWASNEo+g/b0m4Ou8C1aKvPw81tiMHHuR+zb05u4=";
const JAVAS_RESPONSE: &str = concat!(
    r#"charset=utf-8,username="Cg0KCQgBENeO/NqqNBABEAE=",realm="default","#,
    r#"nonce="X645LaeQ7MxdZAy2/S3VY16bHUHbTBcYwaeCyHAK",nc=00000001,"#,
    r#"cnonce="/NjTkvm6UV81tSXvsKDbYw+pf/cLGGlFZak5toap",digest-uri="/default",maxbuf=65536,"#,
    "response=daec97d9cb4558b2f5f9470d7941b125,qop=auth",
);

fn verify_changed(from: &str, to: &str) -> steelwool_model::Result<String> {
    assert!(JAVAS_RESPONSE.contains(from));
    let password = Secret(BASE64_STANDARD.decode(JAVAS_PASSWORD).unwrap().into());
    Response::parse(JAVAS_RESPONSE.replacen(from, to, 1).as_bytes(), JAVAS_NONCE)?.verify(&password)
}

#[test]
fn a_java_clients_response_is_verified_however_it_is_laid_out() {
    for (from, to) in [
        ("", ""),
        (",realm=", " ,,\r\n REALM = "),
        ("qop=auth", r#"qop="a\uth""#),
        (",qop=auth", ""),
        ("maxbuf=65536", r#"other="a,\"b=c""#),
    ] {
        assert_eq!(verify_changed(from, to).unwrap(), "rspauth=d1f498b3519716a71bb3d68e80935558");
    }
}

#[test]
fn a_response_that_strays_from_the_challenge_is_refused() {
    for (from, to, mention) in [
        ("qop=auth", "qop=auth-conf", "another qop"),
        ("nc=00000001", "nc=00000002", "another nc"),
        (r#""/default""#, "x", "another digest-uri"),
        (r#""default""#, "x", "another realm"),
        ("cnonce", "x", "has no cnonce"),
        ("Cg0K", "!", "names no token"),
        ("maxbuf", "username", "does not parse"),
        ("qop=auth", r#"qop="auth"#, "does not parse"),
        (r#"",realm"#, r#""realm"#, "does not parse"),
    ] {
        assert_refused(verify_changed(from, to), ErrorKind::Invalid, mention);
    }
    for (from, to) in [("b125", "b126"), ("b125", ""), ("/NjT", "/NjU"), ("Cg0K", "Cg0L")] {
        assert_refused(verify_changed(from, to), ErrorKind::InvalidToken, "altered");
    }
}

fn frames() -> impl Strategy<Value = Frame> {
    prop_oneof![
        Just(()).prop_map(|()| Frame::Ping),
        any::<(Option<String>, Option<String>)>().prop_map(|(effective_user, real_user)| {
            Frame::Context(Context {
                user_info: Some(context::User { effective_user, real_user }),
                protocol: None,
            })
        }),
        (0..6, noise(), ".{0,9}").prop_map(|(state, token, method)| {
            Frame::Sasl(Sasl {
                state,
                token: Some(token.into()),
                auths: vec![Auth { method, ..Auth::default() }],
            })
        }),
        (0..=i32::MAX, ".{0,20}", ".{0,20}", noise())
            .prop_map(|(id, protocol, method, request)| call(id, &protocol, &method, request)),
    ]
}

fn body(frame: &Frame) -> Vec<u8> {
    fuzzing::encode(frame).split_off(4)
}

fn tokens() -> impl Strategy<Value = Token> {
    (noise(), noise()).prop_map(|(identifier, password)| Token {
        identifier: identifier.into(),
        password: Secret(password.into()),
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_frame_parses_to_what_was_sent(frame in frames()) {
        prop_assert_eq!(Frame::parse(body(&frame).into()), Ok(frame));
    }

    #[test]
    fn any_frame_keeps_the_rules(bytes in prop_oneof![noise(), damaged(frames().prop_map(|frame| body(&frame)))]) {
        fuzzing::frame(&bytes);
    }

    #[test]
    fn any_token_can_be_proved(token in tokens()) {
        let response = Response::parse(digest_response(&token, NONCE).as_bytes(), NONCE).unwrap();
        prop_assert_eq!(response.identifier(), &token.identifier);
        prop_assert!(response.verify(&token.password).is_ok());
    }

    #[test]
    fn any_response_keeps_the_rules(
        bytes in prop_oneof![
            r#"[a=,"\\ é]{0,20}"#.prop_map(String::into_bytes),
            damaged(tokens().prop_map(|token| digest_response(&token, NONCE).into_bytes())),
        ],
    ) {
        fuzzing::sasl(&bytes);
    }
}
