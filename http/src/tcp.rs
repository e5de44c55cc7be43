//! This file turns a host into a TCP connection. It looks the name up, and races the addresses as
//! RFC 8305 (Happy Eyeballs) describes, so that dead ones do not keep it from a live one.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use futures_util::future::select_all;
use nix::errno::Errno;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::guard::AddressPolicy;
use crate::shortage::Shortage;

/// How long an address is tried before the next one is tried too. RFC 8305 recommends this value.
const HEAD_START: Duration = Duration::from_millis(250);
/// Each try takes a descriptor, and a tenant's name may have any number of addresses.
const MAX_TRIES_AT_ONCE: usize = 4;

/// The lookup failed, or the guard permits none of the addresses. The two share a type because a tenant
/// who could tell them apart could find out which internal names exist.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoAddress {
    #[error(transparent)]
    Lookup(io::Error),
    #[error("the address is not public, and webhooks.allow_networks does not include it")]
    NotPublic,
}

/// The guard checks the very addresses that are then connected to. If the host were looked up twice,
/// its DNS server could give the guard a public address and the connection a private one.
pub(crate) async fn connect(
    host: &str,
    port: u16,
    policy: &AddressPolicy,
) -> io::Result<TcpStream> {
    let stream = connect_to_any(&permitted_addresses(host, port, policy).await?).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// The host's addresses that the guard permits, in the order in which to try them.
pub(crate) async fn permitted_addresses(
    host: &str,
    port: u16,
    policy: &AddressPolicy,
) -> io::Result<Vec<SocketAddr>> {
    let mut addresses = look_up(host, port).await?;
    addresses.retain(|address| policy.permits(address.ip()));
    // A name that resolves has an address, so only the guard can have left none.
    if addresses.is_empty() {
        return Err(io::Error::other(NoAddress::NotPublic));
    }
    Ok(alternate_families(addresses))
}

async fn look_up(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if let Ok(address) = host.parse() {
        return Ok(vec![SocketAddr::new(address, port)]);
    }
    let host = host.to_owned();
    let blocking = move || {
        Errno::clear();
        let found = (&*host, port).to_socket_addrs();
        // glibc may call a name unknown when it had no descriptor to look with. Only errno says so.
        let errno = io::Error::last_os_error();
        match found {
            Ok(addresses) => Ok(addresses.collect()),
            Err(_) if Shortage::behind(&errno).is_some() => Err(errno),
            Err(error) if Shortage::behind(&error).is_some() => Err(error),
            Err(error) => Err(io::Error::other(NoAddress::Lookup(error))),
        }
    };
    tokio::task::spawn_blocking(blocking).await?
}

/// Lets IPv6 and IPv4 take turns, since a broken route is broken for a whole family.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let prefers_ipv6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let (preferred, others): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| address.is_ipv6() == prefers_ipv6);
    let mut others = others.into_iter();
    let mut alternating = Vec::new();
    for address in preferred {
        alternating.push(address);
        alternating.extend(others.next());
    }
    alternating.extend(others);
    alternating
}

/// Starts on each address once the one before has had its head start, or a try has failed. The first
/// to connect wins.
async fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut failure = ErrorKind::AddrNotAvailable.into();
    let mut untried = addresses.iter();
    // The oldest try is first.
    let mut tries = Vec::new();
    loop {
        if let Some(&address) = untried.next() {
            if tries.len() == MAX_TRIES_AT_ONCE {
                drop(tries.remove(0));
            }
            tries.push(Box::pin(connect_to(address)));
        }
        if tries.is_empty() {
            return Err(failure);
        }
        let Ok((result, index, _)) = timeout(HEAD_START, select_all(&mut tries)).await else {
            continue;
        };
        drop(tries.remove(index));
        match result {
            Ok(stream) => return Ok(stream),
            // This address may be the live one, so the others must not decide the outcome.
            Err(error) if Shortage::behind(&error).is_some() => return Err(error),
            Err(error) => failure = error,
        }
    }
}

async fn connect_to(address: SocketAddr) -> io::Result<TcpStream> {
    TcpStream::connect(address).await.map_err(|error| name_lack_of_ports(error, address))
}

/// The system has the same error for a lack of ports and for a lack of any address to connect from,
/// as when IPv6 is off. The second must count as a failure, or its event would wait for ever.
fn name_lack_of_ports(error: io::Error, address: SocketAddr) -> io::Error {
    let lacks_port_or_address =
        matches!(error.kind(), ErrorKind::AddrNotAvailable | ErrorKind::AddrInUse);
    if lacks_port_or_address && has_local_address_for(address) {
        return io::Error::other(Shortage::Ports);
    }
    error
}

/// UDP has ports of its own, and to connect a UDP socket sends nothing.
fn has_local_address_for(address: SocketAddr) -> bool {
    let any: IpAddr = match address {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    UdpSocket::bind((any, 0)).and_then(|socket| socket.connect(address)).is_ok()
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    /// Linux does not answer for a listener whose queue is full. The stream is what fills it.
    async fn silent_listener() -> (TcpListener, TcpStream) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let listener = socket.listen(0).unwrap();
        let filler = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (listener, filler)
    }

    #[tokio::test]
    async fn a_live_address_is_reached_behind_dead_ones() {
        let (silent, _filler) = silent_listener().await;
        let refusing = TcpSocket::new_v4().unwrap();
        refusing.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let live = TcpListener::bind("127.0.0.1:0").await.unwrap();

        let mut addresses = vec![silent.local_addr().unwrap(); 6];
        addresses.extend([refusing.local_addr().unwrap(); 100]);
        addresses.push(live.local_addr().unwrap());
        // The system would take minutes to give up on even one of the silent ones.
        let connected = timeout(Duration::from_secs(90), connect_to_any(&addresses)).await;
        assert_eq!(connected.unwrap().unwrap().peer_addr().unwrap(), live.local_addr().unwrap());
    }

    #[test]
    fn families_take_turns_from_the_first_address_on() {
        let parse = |text: &str| -> Vec<SocketAddr> {
            text.split(' ').map(|address| address.parse().unwrap()).collect()
        };
        assert_eq!(
            alternate_families(parse("[::1]:1 [::1]:2 127.0.0.1:3 127.0.0.1:4 127.0.0.1:5")),
            parse("[::1]:1 127.0.0.1:3 [::1]:2 127.0.0.1:4 127.0.0.1:5")
        );
    }

    #[test]
    fn ports_are_short_only_for_an_address_that_could_be_reached() {
        let shortage = |address: &str| {
            let error = name_lack_of_ports(Errno::EADDRNOTAVAIL.into(), address.parse().unwrap());
            Shortage::behind(&error)
        };
        assert_eq!(shortage("127.0.0.1:1"), Some(Shortage::Ports));
        // A link-local address that names no interface has no route.
        assert_eq!(shortage("[fe80::1]:1"), None);
    }
}
