//! The address guard keeps a tenant's URL from reaching the operator's own network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

/// Which addresses a client's requests may go to.
#[derive(Clone)]
pub enum AddressPolicy {
    /// The operator wrote the URL, so it may lead anywhere.
    Unguarded,
    /// A tenant wrote the URL, so it must lead to a public address or into one of these networks.
    Guarded { allow_networks: Arc<[IpNet]> },
}

impl AddressPolicy {
    pub fn permits(&self, address: IpAddr) -> bool {
        match self {
            Self::Unguarded => true,
            Self::Guarded { allow_networks } => permits(address, allow_networks),
        }
    }
}

const fn v4(a: u8, b: u8, c: u8, d: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// These are the ranges of IANA's special-purpose registry, multicast, and Azure's host address.
const NOT_PUBLIC_V4: &[Ipv4Net] = &[
    v4(0, 0, 0, 0, 8),
    v4(10, 0, 0, 0, 8),
    v4(100, 64, 0, 0, 10),
    v4(127, 0, 0, 0, 8),
    v4(168, 63, 129, 16, 32),
    v4(169, 254, 0, 0, 16),
    v4(172, 16, 0, 0, 12),
    v4(192, 0, 0, 0, 24),
    v4(192, 0, 2, 0, 24),
    v4(192, 88, 99, 0, 24),
    v4(192, 168, 0, 0, 16),
    v4(198, 18, 0, 0, 15),
    v4(198, 51, 100, 0, 24),
    v4(203, 0, 113, 0, 24),
    v4(224, 0, 0, 0, 3),
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// These are the ranges for protocol assignments (which include Teredo), documentation and 6to4.
const NOT_PUBLIC_V6: &[Ipv6Net] =
    &[v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x3fff, 0, 20), v6(0x2002, 0, 16)];
/// An address in this range stands for the IPv4 address in its last 32 bits.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

/// Whether a tenant's URL may lead to this address.
pub fn permits(address: IpAddr, allow_networks: &[IpNet]) -> bool {
    let address = address.to_canonical();
    is_public(address) || allow_networks.iter().any(|network| network.contains(&address))
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => !NOT_PUBLIC_V4.iter().any(|network| network.contains(&v4)),
        IpAddr::V6(v6) if NAT64.contains(&v6) => {
            is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
        }
        IpAddr::V6(v6) => {
            GLOBAL_V6.contains(&v6) && !NOT_PUBLIC_V6.iter().any(|network| network.contains(&v6))
        }
    }
}

#[cfg(test)]
mod tests {
    fn permitted(addresses: &str, allowed: &[&str]) -> Vec<bool> {
        let allowed: Vec<_> = allowed.iter().map(|network| network.parse().unwrap()).collect();
        addresses
            .split_whitespace()
            .map(|address| super::permits(address.parse().unwrap(), &allowed))
            .collect()
    }

    #[test]
    fn special_ranges_are_refused() {
        let refused = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1
            172.31.255.255 192.0.0.170 192.0.2.1 192.168.1.1 198.19.0.1 203.0.113.1 224.0.0.1 255.255.255.255
            :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 100::1 2001::1 2001:db8::1
            2002:7f00:1::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        assert!(!permitted(refused, &[]).contains(&true));
    }

    #[test]
    fn their_public_neighbours_are_not() {
        let public = "1.1.1.1 9.255.255.255 100.128.0.0 172.32.0.0 223.255.255.255 ::ffff:8.8.8.8 64:ff9b::808:808 2606:4700::1";
        assert!(!permitted(public, &[]).contains(&false));
    }

    #[test]
    fn allow_networks_opens_only_what_it_names() {
        assert_eq!(
            permitted("10.1.0.5 ::ffff:10.1.0.5 10.2.0.5 ::1", &["10.1.0.0/16"]),
            [true, true, false, false]
        );
    }
}
