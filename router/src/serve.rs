//! A Router's ports. Each speaks gRPC, HTTP and Hadoop IPC.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use steelwool_daemon::{DaemonError, Requests};
use steelwool_protocol::{
    Routes, admin_service, backup_service, client_service, federation_service, ipc, master_service,
    membership_service, operator_service, router_admin_service, storage_service,
};

use crate::Config;
use crate::console::Console;
use crate::front::Front;

pub(crate) fn bind_hadoop_ports(config: &Config) -> Result<Vec<TcpListener>, DaemonError> {
    config.hadoop_listen.iter().map(|address| bind(config, "hadoop-listen", *address)).collect()
}

pub(crate) fn bind_admin_port(config: &Config) -> Result<Option<TcpListener>, DaemonError> {
    config.admin.listen.map(|address| bind(config, "admin.listen", address)).transpose()
}

fn bind(config: &Config, key: &str, address: SocketAddr) -> Result<TcpListener, DaemonError> {
    steelwool_daemon::bind(address, &config.server).map_err(|error| match error {
        DaemonError::Config(why) => DaemonError::Config(format!("`{key}`: {why}")),
        other => DaemonError::Failed(format!("`{key}`: {other}")),
    })
}

/// The `host:port` that browsers dial to reach `main`.
pub(crate) fn web_address(config: &Config, main: &TcpListener) -> Result<String, DaemonError> {
    let address = main
        .local_addr()
        .map_err(|error| DaemonError::Failed(format!("cannot use the listener: {error}")))?;
    Ok(format!("{}:{}", config.server.advertised_host()?, address.port()))
}

pub(crate) fn serve(
    front: &Arc<Front>,
    console: Arc<Console>,
    listeners: impl IntoIterator<Item = TcpListener>,
    connections: u32,
) {
    let pages = Routes::new(client_service::server(front.clone()))
        .add_service(master_service::server(front.clone()))
        .add_service(membership_service::server(front.clone()))
        .add_service(storage_service::server(front.clone()))
        .add_service(admin_service::server(front.clone()))
        .add_service(backup_service::server(front.clone()))
        .add_service(operator_service::server(front.clone()))
        .add_service(federation_service::server(front.clone()))
        .add_service(router_admin_service::server(front.clone()))
        .into_axum_router()
        .merge(steelwool_rest::routes(front.clone()))
        .merge(steelwool_web_proxy::router_routes(front.clone()))
        .merge(steelwool_ui::router_routes(console));
    let hadoop = ipc::Server::with_connections(ipc::Role::Router, connections as usize);
    listen(front, listeners, pages.into(), hadoop.client(front.clone()).master(front.clone()));
}

/// No user's call is served here, and none counts against these limits.
pub(crate) fn serve_operators(front: &Arc<Front>, listener: TcpListener) {
    let routes = Routes::new(admin_service::server(front.clone()))
        .add_service(operator_service::server(front.clone()))
        .add_service(federation_service::server(front.clone()))
        .add_service(router_admin_service::server(front.clone()))
        .add_service(backup_service::server(front.clone()));
    listen(front, [listener], routes, ipc::Server::for_operators());
}

fn listen(
    front: &Arc<Front>,
    listeners: impl IntoIterator<Item = TcpListener>,
    routes: Routes,
    hadoop: ipc::Server,
) {
    let requests = Requests::new(&front.daemon);
    let hadoop = hadoop
        .operator(front.clone())
        .router_admin(front.clone())
        .metered(move |method, succeeded, code, took| requests.record(method, succeeded, code, took));
    for listener in listeners {
        let hadoop = hadoop.clone();
        front.daemon.serve_with(listener, routes.clone(), ipc::PREAMBLE, move |stream| {
            let hadoop = hadoop.clone();
            async move { hadoop.serve(stream).await }
        });
    }
}
