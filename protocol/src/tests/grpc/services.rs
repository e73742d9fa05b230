//! Each call reaches its own handler with its arguments, and brings back the answer.

use std::fmt::Debug;

use bytes::Bytes;
use steelwool_model::*;

use super::mock::Mock;
use super::{Server, soon};
use crate::admin_service::AdminClient;
use crate::client_service::ClientServiceClient;
use crate::container_service::ContainerClient;
use crate::federation_service::FederationClient;
use crate::master_service::MasterClient;
use crate::operator_service::OperatorClient;
use crate::router_admin_service::RouterAdminClient;
use crate::subcluster_service::SubclusterClient;
use crate::tests::samples::{self, Dice};

async fn check<A, T>(
    mock: &mut Mock,
    method: &str,
    call: impl Future<Output = Result<T>>,
    arguments: A,
    answer: T,
) where
    A: PartialEq + Debug + 'static,
    T: PartialEq + Debug + Clone + 'static,
{
    let (received, returned) =
        soon(async { tokio::join!(mock.answer::<A, T>(method, Ok(answer.clone())), call) }).await;
    assert_eq!(received, arguments);
    assert_eq!(returned, Ok(answer));
}

/// Calls each method with random arguments. The handler gets the caller's credential first, if there is one.
macro_rules! check_calls {
    ($mock:ident, $dice:ident, $client:ident, $caller:tt: $($method:ident($($argument:ident),*)),+) => {$(
        for _ in 0..4 {
            $(let $argument = $dice.any();)*
            let call = Box::pin($client.$method($(Clone::clone(&$argument)),*));
            // Boxed, or a debug build gives each call's future its own room on the stack.
            let (method, arguments) = (stringify!($method), arguments!($caller $($argument)*));
            Box::pin(check(&mut $mock, method, call, arguments, $dice.any())).await;
        }
    )+};
}

macro_rules! arguments {
    ([$($caller:ident)?] $($argument:ident)*) => {
        ($($caller.clone())? $(, $argument)*)
    };
    (nobody $($argument:ident)*) => {
        ($($argument),*)
    };
}

#[tokio::test]
async fn the_client_service() {
    let (mut mock, mut dice) = (Mock::new(), Dice::new());
    let server = Server::start(mock.routes.clone());
    let user: UserName = "zoë".parse().unwrap();
    let client = ClientServiceClient::new(server.channel(), user.clone());
    check_calls!(mock, dice, client, [user]: new_application(), submit(id, spec), report(id, wait), list(filter),
        kill(id, reason), attempts(id), subclusters(), queues(), metrics(coverage), set_expiry(id, at), fail_attempt(attempt),
        signal(container, signal), queue_tree(), queue_status(), apply_queues(config, expected),
        change_labels(change), move_application(id, queue), set_priority(id, priority), forecast(spec, tasks),
        measure(id));
}

#[tokio::test]
async fn the_admin_and_operator_services() {
    let (mut mock, mut dice) = (Mock::new(), Dice::new());
    let server = Server::start(mock.routes.clone());
    let user: UserName = "zoë".parse().unwrap();
    let client = AdminClient::new(server.channel(), &user);
    check_calls!(mock, dice, client, [user]: members(), change_members(subcluster, change));

    let client = OperatorClient::new(server.channel(), &user);
    check_calls!(mock, dice, client, [user]: leaving(only), groups(only, of));
    // One method stands for many calls.
    for _ in 0..40 {
        check_calls!(mock, dice, client, [user]: operate(only, operation));
    }
}

#[tokio::test]
async fn the_federation_and_router_admin_services() {
    let (mut mock, mut dice) = (Mock::new(), Dice::new());
    let server = Server::start(mock.routes.clone());
    let user: UserName = "zoë".parse().unwrap();
    let client = FederationClient::new(server.channel(), &user);
    check_calls!(mock, dice, client, [user]: subclusters(), change_subcluster(subcluster, change), policies(version),
        set_policies(policies, expected), policy_history(), shares(), whereabouts(id), accounts(query), bursts());

    let client = RouterAdminClient::new(server.channel(), &user);
    check_calls!(mock, dice, client, [user]: list_subclusters(), list_policies(query));
    let name = Some("east".to_owned());
    check(&mut mock, "deregister", client.deregister(name.clone()), (user.clone(), name), dice.any()).await;

    let policy: router_admin::HadoopPolicy = dice.any();
    let handler = mock.answer("save_policies", Ok(vec!["warning".to_owned()]));
    let (saved, said): ((UserName, Vec<_>), _) =
        soon(async { tokio::join!(handler, client.save_policy(policy.clone())) }).await;
    assert_eq!((saved, said), ((user, vec![policy]), Ok("save policy success.\nwarning".to_owned())));
}

#[tokio::test]
async fn the_master_service() {
    let (mut mock, mut dice) = (Mock::new(), Dice::new());
    let server = Server::start(mock.routes.clone());
    let token: Token = dice.any();
    let client = MasterClient::new(server.channel(), token.clone());
    check_calls!(mock, dice, client, [token]: register(registration), allocate(request), finish(verdict));
}

#[tokio::test]
async fn the_container_service() {
    let (mut mock, mut dice) = (Mock::new(), Dice::new());
    let server = Server::start(mock.routes.clone());
    let token: Token = dice.any();
    let client = ContainerClient::new(server.channel(), token.clone());
    check_calls!(mock, dice, client, [token]: start(starts), stop(containers));

    let containers: Vec<ContainerId> = dice.any();
    let call = client.statuses(containers.clone());
    check(&mut mock, "statuses", call, (token, containers), samples::statuses(&mut dice)).await;
}

#[tokio::test]
async fn the_subcluster_service() {
    let (mut mock, mut dice) = (Mock::new(), Dice::new());
    let server = Server::start(mock.routes.clone());
    let client = SubclusterClient::new(server.channel());
    check_calls!(mock, dice, client, nobody: admit(admission), kill(id, reason), presence(query), listing(),
        containers(attempt), nodes(), announce(fates), inquire(from, applications), intervene(id, intervention),
        signal(container, signal), master_token(attempt, generation), journal(request), queues(),
        forecast(query), drain(node, grace), members(), change_members(change));
    check_calls!(mock, dice, client, nobody: withdraw(withdrawal), supersede(applications), locate(places), books(from), overflow());
}

#[tokio::test]
async fn messages_above_grpcs_default_limit_pass_both_ways() {
    let (mut mock, mut dice) = (Mock::new(), Dice::new());
    let server = Server::start(mock.routes.clone());
    let token: Token = dice.any();
    let client = ContainerClient::new(server.channel(), token.clone());

    let mut launch: LaunchSpec = dice.any();
    launch.credentials = Secret(Bytes::from(vec![7; 900 << 10]));
    let starts = vec![(token.clone(), launch); 6];
    let answers = vec![(dice.any(), Err(Error::invalid("x".repeat(MAX_DIAGNOSTICS)))); 300];
    check(&mut mock, "start", client.start(starts.clone()), (token, starts), answers).await;
}

#[tokio::test]
async fn a_handler_is_dropped_when_its_caller_hangs_up() {
    let mut mock = Mock::new();
    let server = Server::start(mock.routes.clone());
    let client = SubclusterClient::new(server.channel());
    let ((), mut reply) = tokio::select! {
        call = mock.called::<(), Vec<NodeReport>>("nodes") => call,
        answer = client.nodes() => panic!("nobody gave {answer:?}"),
    };
    soon(reply.closed()).await;
}
